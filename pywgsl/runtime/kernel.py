"""`@kernel`: a Python function as a callable that compiles and launches."""

from __future__ import annotations

import functools
import inspect
import re
import sys
from collections.abc import Callable, Mapping, Sequence
from types import FunctionType
from typing import Any, Never, TypeVar

from ..compiler.annotations import annotations_of, written_annotations
from ..compiler.arguments import Argument, Layout, Signature, Target
from ..compiler.shader import Shader
from ..compiler.source import Code, Span, code_of, keep_text
from ..errors import CompileError
from ..language.types import Type
from ..language.vectors import type_named_by
from .caches import remember
from .inspection import Inspectable
from .launch import Prepared, host_layout, launch
from .parameters import (
    BadAnnotation,
    Call,
    Constant,
    Optional,
    Parameter,
    Record,
    parameter_for,
)
from .pickling import reduced
from .selection import chosen, is_checked
from .shortcuts import make_shortcut

MAX_VARIANTS = 512
MAX_VERSIONS = 8
"""How many sets of values of its globals one variant keeps shaders for."""


class Kernel(Inspectable):
    """A function that runs on the GPU. Call it like the function; `.wgsl` is its shader."""

    __module__ = "pywgsl"
    __name__: str
    __qualname__: str

    def __init__(
        self,
        function: FunctionType,
        nearby: Mapping[str, Any],
        choices: Mapping[str, Any] | None = None,
    ) -> None:
        functools.update_wrapper(self, function)
        self._function, self._nearby = function, nearby
        self._choices = dict(choices or {})
        self._shaders: dict[Any, list[Shader]] = {}

    def __repr__(self) -> str:
        return f"<kernel {self.__qualname__}>"

    def __get__(self, instance: object, owner: type | None = None) -> Kernel:
        if instance is None:
            return self
        return self._with({self._function.__code__.co_varnames[0]: instance})

    def __reduce__(self) -> tuple[Any, ...]:
        return reduced(self, self._function, Kernel, self._nearby, self._choices)

    def _inside_kernel(self) -> None:
        return None

    def __call__(self, *args: Any, **keywords: Any) -> None:
        """Run the kernel. With only device arrays, this queues the work and returns at once."""
        try:
            interface = self._interface
            values = interface.bind(*args, **keywords)
            if quick := interface.shortcut(*values):
                key = quick[0], is_checked.get(), chosen.get()
                prepared = interface.prepared.get(key)
                if prepared and prepared.shader.still_valid():
                    return prepared.queue(quick[1], quick[2])
            arguments, call = interface.take(values)
            shaders = functools.partial(self._shader, arguments, tuple(call.types.items()))
            if (prepared := launch(call, shaders)) and quick:
                remember(interface.prepared, key, prepared, MAX_VARIANTS)
        except CompileError as error:
            raise error.with_traceback(None) from None

    def _example(self, target: Target, values: Sequence[Any] | None = None) -> Shader:
        """`values` are on the host, one for each parameter."""
        arguments, call = self._interface.take(values or self._interface.examples())
        layouts = tuple(map(host_layout, call.arrays))
        return self._shader(arguments, tuple(call.types.items()), layouts, target)

    def specialize(self, /, **choices: Any) -> Kernel:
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
        other._shaders = self._shaders
        return other

    @functools.cached_property
    def _interface(self) -> _Interface:
        return _Interface(code_of(self._function), self._function, self._nearby, self._choices)

    def _shader(
        self,
        arguments: tuple[Argument, ...],
        types: Any,
        layouts: tuple[Layout, ...],
        target: Target,
    ) -> Shader:
        key = arguments, layouts, types, target
        versions = self._shaders.get(key, [])
        for shader in versions:
            if shader.still_valid():
                return shader
        from ..compiler.pipeline import compile_kernel  # most of the time that an import would take

        shader = compile_kernel(
            self._interface.code, self._function, Signature(arguments, layouts, types), target
        )
        remember(self._shaders, key, [shader, *versions][:MAX_VERSIONS], MAX_VARIANTS)
        return shader


class _Interface:
    """A kernel's parameters, once its annotations and what `specialize` chose are read."""

    def __init__(
        self, code: Code, function: FunctionType, nearby: Mapping[str, Any], choices: dict[str, Any]
    ) -> None:
        self.code = code
        self.signature = inspect.signature(function, follow_wrapped=False)
        self.parameters: list[tuple[str, Parameter]] = []
        self.fixed: dict[str, Any] = {}
        self.types: dict[Any, Type] = {}
        self.generic_scalars = False
        self.settable: dict[str, bool] = {}
        """What `specialize` takes, each with whether it has to be a string."""
        self.choices, self.unused = choices, set(choices)
        annotations = annotations_of(function, nearby)
        for position, (name, declared) in enumerate(self.signature.parameters.items()):
            try:
                is_self = not position and bool(code.owner) and name in ("self", "cls")
                self.parameters.append((name, self.read(declared, annotations.get(name), is_self)))
            except BadAnnotation as bad:
                raise self.error(position, bad) from None
            except RecursionError:
                endless = BadAnnotation(f"the type of `{name}` contains itself", "Use an array.")
                raise self.error(position, endless) from None
        if self.unused:
            raise TypeError(
                f"`{code.name}` has no parameter or type variable called {min(self.unused)!r}"
            )
        kept = [x for x in self.signature.parameters.values() if x.name not in self.fixed]
        self.free = inspect.Signature(kept)
        """What a call passes."""
        self.bind = _binder(function, self.signature, kept, self.fixed)
        self.shortcut = make_shortcut([parameter for _, parameter in self.parameters])
        self.prepared: dict[Any, Prepared] = {}

    def error(self, position: int, bad: BadAnnotation) -> CompileError:
        return CompileError(
            *bad.args, (Span(self.code, self.code.parameters[position]).location(),)
        )  # type: ignore[call-arg]

    def read(self, declared: inspect.Parameter, annotation: Any, is_self: bool) -> Parameter:
        name = declared.name
        if declared.kind is declared.VAR_KEYWORD:
            raise BadAnnotation("a kernel cannot take `**` arguments", "Name each one.")
        parameter = (
            Constant(object) if is_self else parameter_for(annotation, name, self.note_variable)
        )
        if declared.kind is declared.VAR_POSITIONAL:
            parameter = Record(tuple, [parameter], any_length=True)
        self.settable[name] = isinstance(parameter, Constant) and parameter.expected is str
        if name in self.choices:
            self.unused.discard(name)
            choice = self.choices[name]
            if not isinstance(parameter, Constant) and not (
                choice is None and isinstance(parameter, Optional)
            ):
                return parameter_for(choice, name, self.note_variable)
            self.fixed[name] = choice
        return parameter

    def note_variable(self, variable: TypeVar, scalar: bool) -> None:
        self.generic_scalars |= scalar
        self.settable[variable.__name__] = False
        if (name := variable.__name__) in self.choices:
            self.unused.discard(name)
            if (chosen := type_named_by(self.choices[name])) is None:
                raise TypeError(f"`{name}` must be a type such as f32, not {self.choices[name]!r}")
            self.types[variable] = chosen

    def take(self, values: Any) -> tuple[tuple[Argument, ...], Call]:
        pairs, types = list(zip(self.parameters, values, strict=True)), self.types.copy()
        if self.generic_scalars:  # arrays decide a type variable, wherever they stand
            guesses: dict[Any, Type] = {}
            survey = Call(types, guesses)
            for (name, parameter), value in pairs:
                parameter.take(value, name, survey)
            types = guesses | types
        call = Call(types)
        return tuple(
            [parameter.take(value, name, call) for (name, parameter), value in pairs]
        ), call

    def examples(self) -> list[Any]:
        values = []
        for position, (name, parameter) in enumerate(self.parameters):
            default = self.fixed.get(name, self.signature.parameters[name].default)
            known = name in self.fixed or (
                default is not inspect.Parameter.empty and default is not None
            )
            try:
                values.append(
                    default
                    if known or (isinstance(parameter, Constant) and default is None)
                    else parameter.example(name, self.types)
                )
            except BadAnnotation as bad:
                raise self.error(position, bad) from None
        return values


def _binder(
    function: FunctionType,
    signature: inspect.Signature,
    kept: list[inspect.Parameter],
    fixed: dict[str, Any],
) -> Any:
    """A function with the kernel's parameters that returns their values.

    Python then binds the arguments itself: several times faster than `inspect`, in its own words.
    """
    bare = [each.replace(annotation=each.empty, default=each.empty) for each in kept]
    bind = eval(
        _binder_code(str(inspect.Signature(bare))[1:-1], tuple(signature.parameters)), dict(fixed)
    )
    defaults = [each for each in kept if each.default is not each.empty]
    bind.__defaults__ = tuple(
        each.default for each in defaults if each.kind is not each.KEYWORD_ONLY
    )
    bind.__kwdefaults__ = {
        each.name: each.default for each in defaults if each.kind is each.KEYWORD_ONLY
    }
    bind.__qualname__ = function.__qualname__
    return bind


@functools.lru_cache(maxsize=1024)
def _binder_code(parameters: str, names: tuple[str, ...]) -> Any:
    return compile(
        f"lambda {parameters}: ({''.join(f'{name}, ' for name in names)})", "<arguments>", "eval"
    )


def kernel(function: Callable[..., None] | None = None, /, **options: Never) -> Kernel:
    """Turn a Python function into a GPU kernel: a prologue, then one parallel loop.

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
