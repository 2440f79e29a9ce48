"""A kernel as one of PyTorch's functions: for autograd, `torch.func` and `torch.compile`.

PyTorch sees a function from tensors to new tensors. What the kernel writes is among those, and is
copied into the caller's tensors afterwards.
"""

from __future__ import annotations

import contextlib
import os
import warnings
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.utils._python_dispatch import _disable_current_modes

from ..analysis.results import result_shapes
from ..language.vectors import Composite
from ..runtime.array import DeviceArray
from ..runtime.selection import use_device
from ..runtime.sim import SimulatedDevice
from ..runtime.tensors import host_array
from .derived import Moment
from .kernel import Kernel, by_token
from .tensors import Path, is_traced, leaves_at, mapped, part_at, pythons_builtins

_TENSOR: Any = object()
_traced: dict[str, _Call] = {}
"""The calls that stand in PyTorch's graphs."""


def _fixed(_: Path, leaf: Any) -> Any:
    """A graph is made for each value of a number."""
    if plain := {torch.SymInt: int, torch.SymFloat: float, torch.SymBool: bool}.get(type(leaf)):
        return plain(leaf)
    return _TENSOR if isinstance(leaf, Tensor) else leaf


def _blank(tensor: Tensor, whole: bool = False) -> Tensor:
    """A real tensor like this one. Unless it is `whole`, it takes no memory.

    A symbolic length is what it was in the example, and does not become fixed by that.
    """
    shape = [n.node.hint or int(n) if isinstance(n, torch.SymInt) else n for n in tensor.shape]
    return torch.ones(shape if whole else (), dtype=tensor.dtype).expand(shape)


class _Place(NamedTuple):
    position: int
    """Among a call's tensors."""


class _Call:
    """One call, apart from its tensors."""

    moment: Moment

    def __init__(self, kernel: Kernel, args: Any, keywords: dict[str, Any]) -> None:
        args, keywords = kernel._interface.arguments(kernel._interface.bind(*args, **keywords))
        values = (*args, *keywords.values())
        found = {path: leaf for path, leaf in leaves_at(values) if isinstance(leaf, Tensor)}
        self.kernel, self.keywords, self.template = kernel, list(keywords), mapped(values, _fixed)
        self.paths, self.given = list(found), list(found.values())
        self.result: Any = None
        """With `_TENSOR` for each of its tensors."""
        self.written: list[int] = []

    def arguments(self, tensors: Sequence[Any]) -> tuple[tuple[Any, ...], dict[str, Any]]:
        values = mapped(self.template, dict(zip(self.paths, tensors, strict=True)).get)
        count = len(values) - len(self.keywords)
        return values[:count], dict(zip(self.keywords, values[count:], strict=True))

    def values(self, tensors: Sequence[Tensor]) -> Any:
        args, keywords = self.arguments(tensors)
        return self.kernel._interface.bind(*args, **keywords)

    def compile(self, tensors: Sequence[Tensor]) -> None:
        with _disable_current_modes(), torch._C._DisableFuncTorch():
            blanks = list(map(_blank, tensors))
            signature, call = self.kernel._interface.take(self.values(blanks))
        self.compiled = self.kernel._compiled_for(signature)
        arrays = {
            id(each.given): x for each, x in zip(call.arrays, self.compiled.written, strict=False)
        }
        self.writes = [arrays.get(id(each), False) for each in blanks]
        self.takes_numbers = any(id(each) not in arrays for each in blanks)
        places = {id(each): k for k, each in enumerate(blanks)}
        self.inputs = [
            _Place(places[id(x.given)]) if id(getattr(x, "given", None)) in places else x
            for x in call.inputs
        ]
        """For each parameter of the host code."""

    def run(self, tensors: Sequence[Tensor]) -> list[Tensor]:
        """Gives the results, and then the new values of the tensors that are `written`."""
        own = {id(each): each.detach() for each in tensors}
        for tensor, writes in zip(tensors, self.writes, strict=True):
            if writes or self.compiled.has_variants:
                own[id(tensor)] = tensor.detach().clone()
        given = [own[id(each)] for each in tensors]
        versions = [each._version if not each.is_inference() else 0 for each in given]
        result = self.kernel._run(values := self.values(given), (values, {}))
        self.written = [
            k
            for k, each in enumerate(given)
            if self.writes[k] or (not each.is_inference() and each._version != versions[k])
        ]
        self._refuse_overlaps(tensors)
        outputs: list[Tensor] = []

        def output(_: Path, leaf: Any) -> Any:
            if self.takes_numbers and isinstance(leaf, (float, complex, Composite)):
                leaf = torch.tensor(np.asarray(leaf).tolist(), device=tensors[0].device)
            elif isinstance(leaf, DeviceArray):  # it captures one, or no argument is an array
                leaf = leaf.components.torch().to(tensors[0].device)
            if not isinstance(leaf, Tensor):
                return leaf
            memories = {each.untyped_storage().data_ptr() for each in (*given, *outputs)}
            shares = leaf.untyped_storage().data_ptr() in memories
            outputs.append(leaf.clone() if shares else leaf)
            return _TENSOR

        self.result = mapped(result, output)
        return [each.contiguous() for each in (*outputs, *(given[k] for k in self.written))]

    def _refuse_overlaps(self, tensors: Sequence[Tensor]) -> None:
        for changed in (tensors[k] for k in self.written):
            for other in (x for x in tensors if x is not changed and x.device.type == "cpu"):
                if np.shares_memory(host_array(changed), host_array(other)):
                    raise ValueError(
                        f"`{self.kernel.__name__}` writes a tensor that overlaps another argument, "
                        "which PyTorch cannot follow; pass a `.clone()`"
                    )

    def trace(self, tensors: Sequence[Tensor]) -> list[Tensor]:
        """Host code runs once, with no launches, to find the shapes of the results."""
        if self.compiled.obstacle.startswith("waits"):
            raise NotImplementedError(
                f"`{self.kernel.__name__}` {self.compiled.obstacle}, so torch.compile cannot know "
                "its results; call it in a function with `@torch.compiler.disable`"
            )
        place = (
            contextlib.nullcontext()
            if self.compiled.captured
            else use_device(SimulatedDevice(dry=True))
        )
        with _disable_current_modes(), place:
            blanks = {id(each): _blank(each, whole=True) for each in tensors}
            outputs = self.run([blanks[id(each)] for each in tensors])
        self.kinds = [(each.shape, each.dtype) for each in outputs]
        self.is_general = self._derived_shapes([blanks[id(x)] for x in tensors]) == [
            tuple(x) for x, _ in self.kinds
        ]
        if not self.is_general:  # so the graph is only for these lengths
            for length in (n for each in tensors for n in each.shape):
                int(length)
        _traced[key := os.urandom(16).hex()] = self
        return _operator(key, list(tensors))

    def _derived_shapes(self, tensors: Sequence[Tensor]) -> list[Any] | None:
        """Those of the outputs, if they are plain arithmetic on these tensors' lengths."""
        numbers = (x for _, x in leaves_at(self.result) if x is not None and x is not _TENSOR)
        if self.takes_numbers or list(numbers):  # which may depend on the lengths
            return None
        given = [tuple(tensors[x.position].shape) if type(x) is _Place else x for x in self.inputs]
        found = result_shapes(
            self.compiled.program.host, given, {"max": torch.sym_max, "min": torch.sym_min}
        )
        return None if found is None else [*found, *(tuple(tensors[k].shape) for k in self.written)]

    def kinds_for(self, tensors: Sequence[Tensor]) -> list[tuple[Any, torch.dtype]]:
        shapes = self._derived_shapes(tensors) if self.is_general else None
        return [
            (shapes[k] if shapes else shape, dtype) for k, (shape, dtype) in enumerate(self.kinds)
        ]

    def tensor_paths(self) -> list[Path]:
        return [path for path, leaf in leaves_at(self.result) if leaf is _TENSOR]

    def rebuilt(self, outputs: Sequence[Any], others: bool = True) -> Any:
        """The result with these for its tensors, and with its other leaves or else None."""
        remaining = iter(outputs)
        return mapped(
            self.result, lambda _, x: next(remaining) if x is _TENSOR else x if others else None
        )


def traced_call(key: str) -> _Call:
    """What the operator `pywgsl::kernel` stands for, by its first argument."""
    return _traced[key]


@torch.library.custom_op("pywgsl::kernel", mutates_args=())
def _operator(key: str, tensors: list[Tensor]) -> list[Tensor]:
    outputs = (call := _traced[key]).run(tensors)
    if [(each.shape, each.dtype) for each in outputs] != call.kinds_for(tensors):
        raise RuntimeError(
            f"the shapes of the results of `{call.kernel.__name__}` depend on the values in a "
            "tensor, which torch.compile cannot follow; pass a Python number"
        )
    return outputs


@_operator.register_fake
def _empty_results(key: str, tensors: list[Tensor]) -> list[Tensor]:
    return [
        tensors[0].new_empty(shape, dtype=dtype) for shape, dtype in _traced[key].kinds_for(tensors)
    ]


def _has_floats(tensor: Tensor) -> bool:
    return tensor.is_floating_point() or tensor.is_complex()


def _like(value: Any, model: Tensor) -> Tensor:
    if not isinstance(value, Tensor):
        value = (
            value.components.torch()
            if isinstance(value, DeviceArray)
            else torch.tensor(np.asarray(value))
        )
    return value.to(model)


class KernelFunction(torch.autograd.Function):
    @staticmethod
    def forward(call: _Call, *tensors: Tensor) -> tuple[Tensor, ...]:
        return tuple((call.trace if any(map(is_traced, tensors)) else call.run)(tensors))

    @staticmethod
    def setup_context(ctx: Any, inputs: Any, outputs: Any) -> None:
        ctx.call, *tensors = inputs
        count = len(outputs) - len(ctx.call.written)
        ctx.floats = [k < count and _has_floats(each) for k, each in enumerate(outputs)]
        ctx.mark_non_differentiable(*(x for x, y in zip(outputs, ctx.floats, strict=True) if not y))
        tensors = [x.clone() if k in ctx.call.written else x for k, x in enumerate(tensors)]
        ctx.save_for_backward(*tensors)
        ctx.save_for_forward(*tensors)
        ctx.set_materialize_grads(False)
        ctx.kinds = [each.dtype for each in outputs]

    @staticmethod
    def backward(ctx: Any, *cotangents: Tensor | None) -> Any:
        call, tensors = ctx.call, ctx.saved_tensors
        wanted = [k for k, needs in enumerate(ctx.needs_input_grad[1:]) if needs]
        pullback = call.moment.derived("pullback", tuple(call.paths[k] for k in wanted))
        args, keywords = call.arguments(tensors)
        given = [x if y else None for x, y in zip(cotangents, ctx.floats, strict=True)]
        found = pullback(call.rebuilt(given, others=False), *args, **keywords)
        gradients = {k: _like(x, tensors[k]) for k, x in zip(wanted, found, strict=True)}
        return None, *map(gradients.get, range(len(tensors)))

    @staticmethod
    def jvp(ctx: Any, _: None, *tangents: Tensor | None) -> Any:
        call, tensors = ctx.call, ctx.saved_tensors
        given = {x: y for x, y in zip(call.paths, tangents, strict=True) if y is not None}
        args, keywords = call.arguments(tensors)
        forward = call.moment.derived("pushforward", tuple(given))
        _, found = forward(tuple(given.values()), *args, **keywords)
        paths = call.tensor_paths()
        return tuple(
            _like(part_at(found, paths[k]), tensors[0].new_empty((), dtype=dtype)) if has else None
            for k, (has, dtype) in enumerate(zip(ctx.floats, ctx.kinds, strict=True))
        )

    @staticmethod
    def vmap(info: Any, axes: Any, call: _Call, *tensors: Tensor) -> Any:
        def item(k: int) -> Any:
            pairs = zip(tensors, axes[1:], strict=True)
            own = (x if y is None else x.select(y, k) for x, y in pairs)
            return KernelFunction.apply(call, *own)  # type: ignore[no-untyped-call]

        outputs = tuple(map(torch.stack, zip(*map(item, range(info.batch_size)), strict=True)))
        return outputs, (0,) * len(outputs)


def _under_autocast(tensor: Tensor) -> Tensor:
    halved = tensor.is_floating_point() and tensor.itemsize == 2
    return tensor.float() if halved and torch.is_autocast_enabled(tensor.device.type) else tensor


@torch.compiler.allow_in_graph  # type: ignore[untyped-decorator]
def call_kernel(token: str, args: Any, keywords: dict[str, Any]) -> Any:
    with pythons_builtins():
        return _call_kernel(by_token[token], args, keywords)


# After a graph break, Dynamo would trace the compiler and the runtime.
@torch.compiler.disable  # type: ignore[untyped-decorator]
def _call_kernel(kernel: Kernel, args: Any, keywords: dict[str, Any]) -> Any:
    call = _Call(kernel, args, keywords)
    tensors, call.given = (given := call.given), []
    try:
        call.compile(tensors)
    except TypeError:  # autocast may have made halves of what the kernel takes as f32
        call.compile(tensors := list(map(_under_autocast, tensors)))
    follows = torch.is_grad_enabled() and any(each.requires_grad for each in tensors)
    if call.compiled.template is None and not _is_transformed(tensors):
        own = [x if y else x.detach() for x, y in zip(tensors, call.writes, strict=True)]
        with torch.no_grad():
            kernel._run(values := call.values(own), (values, {}))
        call.written, outputs = [k for k, x in enumerate(call.writes) if x], None
    else:
        call.moment = Moment(kernel, call.compiled)
        outputs = KernelFunction.apply(call, *tensors)  # type: ignore[no-untyped-call]
    for position, k in enumerate(call.written, -len(call.written)):
        if given[k].requires_grad:
            raise ValueError(
                f"`{kernel.__name__}` writes a tensor that requires grad; pass `.detach()`"
            )
        if outputs:
            given[k].copy_(outputs[position])
        elif tensors[k] is not given[k]:
            given[k].copy_(tensors[k])
    if follows and call.written and "_warned" not in vars(kernel):
        vars(kernel)["_warned"] = True
        text = f"`{kernel.__name__}` writes a tensor in place, so no gradient will pass through "
        warnings.warn(text + "that; have it return its result", RuntimeWarning, 7)
    return call.rebuilt(outputs or ())


def _is_transformed(tensors: Sequence[Tensor]) -> bool:
    return any(is_traced(x) or torch._C._functorch.is_functorch_wrapped_tensor(x) for x in tensors)
