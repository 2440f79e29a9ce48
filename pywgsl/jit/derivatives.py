"""`grad`, `value_and_grad`, `vjp` and `jvp`, with JAX's conventions."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from types import FunctionType
from typing import Any

import numpy as np

from ..backends.python.views import snapshot
from ..caches import remember
from ..errors import counted
from ..frontend.source import keep_text
from ..frontend.values import Derivative, assemble, gradient_of, key_of
from ..language import derivatives as in_kernels
from ..runtime.array import DeviceArray
from ..runtime.tensors import is_tensor
from ..stdlib.numeric import SUBSTITUTES
from .derived import Moment, derived, float_paths
from .kernel import Kernel
from .tensors import Path, leaves_at, mapped, part_at, parts

_kernels: dict[Any, Kernel] = {}
"""For the latest plain functions, so that `grad(f)(x)` in a loop compiles once."""


def as_kernel(function: Any) -> Kernel:
    if isinstance(function, Kernel):
        return function
    if not callable(function):
        raise TypeError(f"only a function has a derivative, not {type(function).__name__}")
    if (key := key_of(function)) not in _kernels:
        if is_plain := isinstance(function, FunctionType):
            keep_text(function)
        remember(_kernels, key, Kernel(function, {}) if is_plain else applying(function), 64)
    return _kernels[key]


def applying(function: Any) -> Kernel:
    """The kernel for a callable that is no plain function, such as a method."""
    kernel = Kernel(in_kernels.applied, {}, {"function": function})  # type: ignore[arg-type]
    kernel.__name__ = kernel.__qualname__ = getattr(function, "__name__", type(function).__name__)
    return kernel


def grad(
    function: Callable[..., Any], argnums: int | Sequence[int] = 0, has_aux: bool = False
) -> Kernel:
    """The kernel that gives the gradient of a function's one float result, for an argument.

    With a tuple of `argnums` it gives a tuple. With `has_aux` the function returns a pair, of which
    the second part is passed through: the kernel then returns `(gradient, aux)`.
    """
    return derived(as_kernel(function), gradient_of(function, "grad", argnums, has_aux))


def value_and_grad(
    function: Callable[..., Any], argnums: int | Sequence[int] = 0, has_aux: bool = False
) -> Kernel:
    """As `grad`, but the kernel returns `(result, gradient)`."""
    return derived(as_kernel(function), gradient_of(function, "value_and_grad", argnums, has_aux))


def vjp(
    function: Callable[..., Any], /, *args: Any
) -> tuple[Any, Callable[[Any], tuple[Any, ...]]]:
    """`function(*args)`, and its pullback.

    That takes a cotangent, which is like the result, and gives a gradient for each argument: None
    for one that has no floats. It keeps copies of the arrays, which may then be changed.
    """
    kernel, saved = as_kernel(function), mapped(args, _copied)
    value = derived(kernel, Derivative(kernel, "value", ()))
    signature, _ = kernel._interface.take(_detached(values := kernel._interface.bind(*saved)))
    moment = Moment(kernel, value._compiled_for(signature))
    paths = tuple(path for path in float_paths(kernel, signature) if path[0] < len(args))
    result, (positional, keywords) = value(*args), kernel._interface.arguments(values)
    shapes = {path: _shape(leaf) for path, leaf in leaves_at(result)}

    def pullback(cotangent: Any) -> tuple[Any, ...]:
        _check_shapes(cotangent, shapes, kernel.__name__)
        found = moment.derived("pullback", paths)(cotangent, *positional, **keywords)
        return _placed(saved, dict(zip(paths, found, strict=True)))

    return result, pullback


def jvp(
    function: Callable[..., Any], primals: Sequence[Any], tangents: Sequence[Any]
) -> tuple[Any, Any]:
    """`function(*primals)`, and its derivative along `tangents`. None stands for zeros."""
    if not isinstance(primals, (tuple, list)) or not isinstance(tangents, (tuple, list)):
        raise TypeError("`jvp` takes its primals and its tangents as tuples, as in `(x,), (dx,)`")
    if len(primals) != len(tangents):
        counts = f"{counted(len(primals), 'primal')} but {counted(len(tangents), 'tangent')}"
        raise TypeError(f"`jvp` has {counts}")
    kernel = as_kernel(function)
    signature, _ = kernel._interface.take(_detached(values := kernel._interface.bind(*primals)))
    try:
        floats = (path for path in float_paths(kernel, signature) if path[0] < len(primals))
        given = {path: x for path in floats if (x := part_at(tangents, path)) is not None}
    except IndexError:
        raise TypeError("the tangents must be tuples and records like the primals") from None
    args, keywords = kernel._interface.arguments(values)
    forward = derived(kernel, Derivative(kernel, "pushforward", tuple(given)))
    seeds = (np.float32(x) if parts(x) is not None else x for x in given.values())  # a vector's
    return forward(tuple(seeds), *args, **keywords)


def _copied(_: Path, leaf: Any) -> Any:
    if isinstance(leaf, DeviceArray):
        return snapshot(leaf, leaf.ndim)
    if is_tensor(leaf):
        return leaf.clone()
    return leaf.copy("K") if isinstance(leaf, np.ndarray) else leaf


def _detached(values: Any) -> Any:
    return mapped(values, lambda _, leaf: leaf.detach() if is_tensor(leaf) else leaf)


def _shape(leaf: Any) -> tuple[int, ...]:
    if isinstance(leaf, DeviceArray):
        return leaf.components.shape
    vectors = isinstance(leaf, np.ndarray) and leaf.dtype.names == tuple("xyzw")[: len(leaf.dtype)]
    return tuple(np.shape(leaf)) + ((len(leaf.dtype),) if vectors else ())


def _check_shapes(cotangent: Any, shapes: dict[Path, tuple[int, ...]], name: str) -> None:
    """The compiler checks the rest."""
    for path, leaf in leaves_at(cotangent):
        if leaf is not None and _shape(leaf) != shapes.get(path, _shape(leaf)):
            raise ValueError(
                f"the cotangent of `{name}` must have the shape {shapes[path]}, not {_shape(leaf)}"
            )


def _placed(value: Any, gradients: dict[Path, Any], path: Path = ()) -> Any:
    """`value` with a gradient at each of these paths, and None in place of all else."""
    if path in gradients or not any(each[: len(path)] == path for each in gradients):
        return gradients.get(path) if path else (None,) * len(value)
    own = [_placed(part, gradients, (*path, k)) for k, part in enumerate(parts(value) or ())]
    return assemble(type(value), own)


def _on_tensors(token: str, args: Any, keywords: dict[str, Any]) -> Any:
    from .autograd import call_kernel

    return call_kernel(token, args, keywords)


Kernel._on_tensors = staticmethod(_on_tensors)
for _each in (grad, value_and_grad, vjp, jvp):
    SUBSTITUTES[_each] = getattr(in_kernels, _each.__name__)
