"""`@kernel`: a Python function as a callable that compiles and launches."""

from __future__ import annotations

import functools
import inspect
import os
import re
import sys
import warnings
import weakref
from collections.abc import Callable, Mapping, Sequence
from types import FunctionType
from typing import TYPE_CHECKING, Any, ClassVar, Generic, Never

from ..caches import remember
from ..errors import CompileError
from ..frontend.arguments import Signature
from ..frontend.source import keep_text
from ..frontend.values import field_names, is_static
from ..ir.target import Target
from ..language.annotations import annotations_of, written_annotations
from ..language.exports import is_exporting
from ..runtime.array import DeviceArray
from ..runtime.commands import calling, captures
from ..runtime.selection import chosen
from ..runtime.tensors import untraced
from .host_arrays import device_of, run_with_transfers
from .inspection import Inspectable
from .interface import Interface
from .parameters import ArrayArgument, Constant, Gathered
from .pickling import reduced
from .planning import Planner
from .stand_ins import stand_in
from .tensors import any_followed

if TYPE_CHECKING:
    from typing_extensions import TypeVar

    from .program import Compiled

    R = TypeVar("R", default=Any)
else:
    from typing import TypeVar

    R = TypeVar("R")

MAX_VARIANTS = 512
MAX_VERSIONS = 8
"""How many sets of values of its globals one variant keeps programs for."""


by_token: weakref.WeakValueDictionary[str, Kernel] = weakref.WeakValueDictionary()


def _leave_torch_graph() -> None:
    """Otherwise PyTorch stops at a line that it cannot trace, and names no cause."""
    torch = sys.modules.get("torch")
    if torch is not None and torch.compiler.is_dynamo_compiling():
        torch._dynamo.graph_break(
            msg="pywgsl makes a kernel here; write `slope = grad(f)`, or its like, outside the "
            "compiled function"
        )


class _BoundKernels(dict[Any, Any]):
    def __reduce__(self) -> tuple[Any, ...]:
        return _BoundKernels, ()


class Kernel(Inspectable, Generic[R]):
    """A function that runs on the GPU. Call it like the function; `.wgsl` is its shader."""

    __module__ = "pywgsl"
    __name__: str
    __qualname__: str
    _on_tensors: ClassVar[Callable[..., Any]]
    """It takes derivatives, so `jit.derivatives` supplies it."""
    _derivation: Any = None
    """What tells the programs of a derivative from others of the same function."""
    _body: Any = None
    """A `frontend.program.Derived`, for a kernel that is derived from its function."""

    def __init__(
        self,
        function: FunctionType,
        nearby: Mapping[str, Any],
        choices: Mapping[str, Any] | None = None,
    ) -> None:
        _leave_torch_graph()
        functools.update_wrapper(self, function)
        self._function, self._nearby = function, nearby
        self._choices = dict(choices or {})
        self._planned: Planner | None = None
        """Once its host code has turned out to do more than a launch."""
        self._programs: dict[Any, list[Compiled]] = {}
        self._derivatives: dict[Any, Kernel] = {}
        self._token = untraced(os.urandom)(16).hex()
        """Its name in a graph of PyTorch's."""
        by_token[self._token] = self

    def __repr__(self) -> str:
        return f"<kernel {self.__qualname__}>"

    def __get__(self, instance: object, owner: type | None = None) -> Kernel[R]:
        if instance is None:
            return self
        choice, state = (
            {self._function.__code__.co_varnames[0]: instance},
            getattr(instance, "__dict__", {}),
        )
        if (
            field_names(type(instance))
            or isinstance(instance, type)
            or not any(type(x) is DeviceArray for x in state.values())
        ):
            return self._with(choice)
        # Programs refer to the object, so they are kept in it: then its arrays die with it.
        bound = state.setdefault("_pywgsl_kernels", _BoundKernels())
        if (key := (self, id(instance))) not in bound:
            bound[key] = self._with(choice)
            bound[key]._programs = {}
        return bound[key]

    def __reduce__(self) -> tuple[Any, ...]:
        return reduced(self, self._function, Kernel, self._nearby, self._choices)

    def _made_of(self) -> Any:
        """All that decides what it compiles to, for the disk cache."""
        return self._function, self._choices, annotations_of(self._function, self._nearby)

    def _inside_kernel(self, args: Sequence[Any], keywords: dict[str, Any], on_host: bool) -> Any:
        """What a call with these values of the front end means."""
        from ..frontend.variants import Inlined
        from .variants import deferred_call

        if not on_host:
            raise CompileError(
                f"`{self.__name__}` is a kernel, and a parallel loop cannot launch one",
                "Call it outside the loop, or move the shared code to a plain function.",
            )
        interface = self._interface
        values = interface.bind(*args, **keywords)
        signature, _ = interface.take(list(map(stand_in, values)))
        pairs = zip(interface.parameters, values, strict=True)
        if any(isinstance(x, Constant) and not is_static(value) for (_, x), value in pairs):
            return deferred_call(self, values, signature)
        bound = inspect.BoundArguments(
            interface.signature, dict(zip(interface.signature.parameters, values, strict=True))
        )
        return Inlined(self._function, bound.args, bound.kwargs, signature)

    def __call__(self, *args: Any, **keywords: Any) -> R:
        """Run the kernel. With only device arrays, this queues the work and returns at once."""
        torch = sys.modules.get("torch")
        if torch is not None and torch.compiler.is_dynamo_compiling():
            return Kernel._on_tensors(self._token, args, keywords)
        call = self._planned or self._call
        try:
            return (untraced(call) if torch else call)(args, keywords)
        except CompileError as error:
            raise error.with_traceback(None) from None

    def _call(self, args: Any, keywords: dict[str, Any]) -> R:
        interface = self._interface
        is_bound = len(args) == interface.positional and not keywords
        values = args if is_bound else interface.bind(*args, **keywords)
        if (quick := interface.recognise(*values)) and not captures.get():
            if shortcut := interface.recognised.get(quick[0]):
                still_valid, run = shortcut
                if still_valid():
                    return run(*quick[1])
        if any_followed(values):
            return Kernel._on_tensors(self._token, args, keywords)
        return self._run(values, (args, keywords), quick)

    def _run(self, values: Any, given: Any, quick: Any = None) -> R:
        interface = self._interface
        signature, call = interface.take(values)
        compiled = self._with_captured(signature, call)
        device = device_of(call.arrays)
        if (asked := chosen.get()) and asked.backend == "sim" != device.backend:
            text = f"this call is not simulated, because its arrays are on {device.name}; pass "
            text += "NumPy arrays, or make them inside `use_device`"
            warnings.warn(text, RuntimeWarning, 4 + bool(self._planned))
        if quick:
            shortcut = compiled.still_valid, compiled.runner(device)
            remember(interface.recognised, quick[0], shortcut, MAX_VARIANTS)
        if compiled.worth_a_plan and not self._planned:
            self._planned = Planner(self._call, self.__name__, eager=False)
        with calling(self.__name__, given, compiled.still_valid, compiled.obstacle):
            return run_with_transfers(compiled, device, call)

    def _example(self, target: Target, values: Sequence[Any] | None = None) -> Any:
        """`values` are on the host, one for each parameter."""
        signature, _ = self._interface.take(values or self._interface.examples())
        return self._compiled_for(signature).example(target)

    def _example_call(self) -> tuple[Kernel, Sequence[Any]]:
        return self, self._interface.examples()

    def specialize(self, /, **choices: Any) -> Kernel[R]:
        """This kernel with some things fixed, for calling or for its `.wgsl`.

        Give a `Const` parameter its value (it is then no longer passed), a `TypeVar` its type, or
        any other parameter a narrower annotation, as in `x=Array2D[f32]`.
        """
        specialised = self._with(choices)
        try:
            specialised._interface  # noqa: B018  (a wrong name is an error here, not later)
        except CompileError as error:
            raise error.with_traceback(None) from None
        return specialised

    def _with(self, choices: dict[str, Any]) -> Kernel:
        other = Kernel(self._function, self._nearby, self._choices | choices)
        other._programs = self._programs
        return other

    def _with_function(self, function: FunctionType) -> Kernel:
        if self._body:
            raise TypeError("write a function that calls the derivative, and decorate that")
        return Kernel(function, self._nearby, self._choices)

    @functools.cached_property
    def _interface(self) -> Interface:
        return Interface(self._function, self._nearby, self._choices)

    def _with_captured(self, signature: Signature, call: Gathered) -> Compiled:
        """Compile for a call, and add to it the device arrays that are no arguments."""
        compiled = self._compiled_for(signature)
        params = compiled.program.host.params[len(call.inputs) :]
        for param, fetch in zip(params, compiled.captured, strict=True):
            call.inputs.append(
                ArrayArgument(param.name, array := fetch(), param.type.element, array)
            )
        return compiled

    def _compiled_for(self, signature: Signature) -> Compiled:
        key = signature, self._derivation, is_exporting.get()
        versions = self._programs.get(key, [])
        for compiled in versions:
            if compiled.still_valid():
                return compiled
        from .program import Compiled  # most of the time that an import would take

        compiled = Compiled(self._function, signature, self._body, plain=is_exporting.get())
        remember(self._programs, key, [compiled, *versions][:MAX_VERSIONS], MAX_VARIANTS)
        return compiled


def kernel(function: Callable[..., R] | None = None, /, **options: Never) -> Kernel[R]:
    """Turn a Python function into a GPU kernel: host code with parallel loops in it.

        @kernel
        def saxpy(a: f32, x: Array[f32], y: Array[f32]):
            for i in threads(len(y)):
                y[i] += a * x[i]

    It is compiled at its first call, or when `.wgsl` is read.
    """
    if function is None or options:
        raise TypeError("write @kernel with no arguments; a size goes in `threads(n, size=64)`")
    if not isinstance(function, FunctionType):
        raise TypeError(
            f"@kernel goes directly on a Python function, not on {type(function).__name__}"
        )
    # A quoted annotation may name something in the enclosing function, which is gone by the call.
    words = set(
        re.findall(r"\w+", " ".join(str(each) for each in written_annotations(function).values()))
    )
    frame = sys._getframe(1)
    nearby = (
        {}
        if frame.f_locals is frame.f_globals
        else {k: v for k, v in frame.f_locals.items() if k in words}
    )
    keep_text(function)
    return Kernel(function, nearby)
