"""Kernels that are derived from others, and what a pullback keeps of its call."""

from __future__ import annotations

import copy
import dataclasses
import functools
import inspect
from collections.abc import Sequence
from typing import Any

from ..backends.python.views import snapshot
from ..frontend.arguments import Signature, TupleArgument
from ..frontend.values import Derivative
from ..language.datatypes import has_derivative
from .interface import Interface
from .kernel import Kernel
from .parameters import Gathered, Operand
from .tensors import Path, leaves_at


class _Seeded(Interface):
    """With one more argument before the others, which comes last among the values."""

    def __init__(self, base: Interface) -> None:
        vars(self).update(vars(base), recognised={})
        self.base, self.parameters = base, [*base.parameters, ("cotangent", Operand())]
        self.bind = lambda seed, /, *args, **keywords: (*base.bind(*args, **keywords), seed)
        self.recognise = lambda *values: None

    def arguments(self, values: Sequence[Any]) -> tuple[tuple[Any, ...], dict[str, Any]]:
        args, keywords = self.base.arguments(values[:-1])
        return (values[-1], *args), keywords


class DerivedKernel(Kernel[Any]):
    """`how.function` is what its author passed, which `base` may only wrap."""

    def __init__(self, base: Kernel, how: Derivative) -> None:
        super().__init__(base._function, base._nearby, base._choices)
        self.__name__, self.__qualname__ = (
            f"{name.strip('<>')}_{how.kind}" for name in (base.__name__, base.__qualname__)
        )
        self._base, self._how, self._programs = base, how, base._programs
        self._derivation = base._derivation, how.key(), tuple(base._choices)
        self._frozen: dict[Any, Any] = {}
        """What to pass in place of the arrays that it captures."""

    @functools.cached_property
    def _body(self) -> Any:
        callee = dataclasses.replace(self._how, function=self._base)
        return self.__name__, callee, self._interface.arguments

    @functools.cached_property
    def _interface(self) -> Interface:
        if self._how.kind in ("pullback", "pushforward"):
            return _Seeded(self._base._interface)
        own = copy.copy(self._base._interface)
        own.recognised = {}
        return own

    def __reduce__(self) -> tuple[Any, ...]:
        return DerivedKernel, (self._base, self._how)

    def _made_of(self) -> Any:
        return self._base, self._how

    def _inside_kernel(self, args: Sequence[Any], keywords: dict[str, Any], on_host: bool) -> Any:
        from ..frontend.variants import Inlined

        how = dataclasses.replace(self._how, function=self._base) if on_host else self._how
        return Inlined(how, args, keywords)

    def _with(self, choices: dict[str, Any]) -> Kernel:
        """An argument that is fixed is no longer passed, so those after it move up."""
        base = self._base._with(choices)
        before, after = (list(x._interface.free.parameters.values()) for x in (self._base, base))

        def moved(position: int) -> int:
            gone = [k for k, each in enumerate(before) if each not in after]
            if position in gone:
                raise TypeError(f"`{before[position].name}` is differentiated, and cannot be fixed")
            return position - sum(
                k < position for k in gone if before[k].kind is not inspect.Parameter.KEYWORD_ONLY
            )

        paths = tuple((moved(first), *rest) for first, *rest in self._how.paths)
        return DerivedKernel(base, dataclasses.replace(self._how, function=base, paths=paths))

    def _with_captured(self, signature: Signature, call: Gathered) -> Any:
        compiled = super()._with_captured(signature, call)
        first = len(call.inputs) - len(compiled.captured)
        for position, key in enumerate(compiled.captured_keys, first):
            if (array := self._frozen.get(key)) is not None:
                call.inputs[position] = call.inputs[position]._replace(array=array, given=array)
        return compiled


def derived(base: Kernel, how: Derivative) -> Kernel:
    if (key := how.key()) not in base._derivatives:
        base._derivatives[key] = DerivedKernel(base, how)
    return base._derivatives[key]


def float_paths(kernel: Kernel, signature: Signature) -> tuple[Path, ...]:
    """The ways to the floats among the `arguments` of a call, whose keywords count last."""

    def plain(argument: Any) -> Any:
        if isinstance(argument, TupleArgument):
            return tuple(map(plain, argument.items))
        type = getattr(argument, "number", argument)
        return hasattr(type, "scalar") and has_derivative(type)

    args, keywords = kernel._interface.arguments(list(map(plain, signature.arguments)))
    return tuple(path for path, has in leaves_at((*args, *keywords.values())) if has)


def whole_pullback(function: Any) -> Kernel:
    """For looking at: from a cotangent for each float result to each float argument's gradient."""
    kernel, values = function._example_call()
    compiled = kernel._compiled_for(signature := kernel._interface.take(values)[0])
    paths, cotangent = float_paths(kernel, signature), compiled.example_result()
    if not paths or not any(map(has_derivative, compiled.result_types)):
        raise TypeError(f"`{kernel.__name__}` has a gradient only if it takes and returns floats")
    pullback = DerivedKernel(kernel, Derivative(kernel, "pullback", paths))
    pullback._interface.examples = lambda: [*values, cotangent]  # type: ignore[method-assign]
    return pullback


class Moment:
    """What a call read besides its arguments, for the derivatives that are taken later."""

    def __init__(self, kernel: Kernel, compiled: Any) -> None:
        self.kernel, self.still_valid = kernel, compiled.still_valid
        frozen = getattr(kernel, "_frozen", {})
        self.arrays = {
            key: frozen[key] if key in frozen else snapshot(array := fetch(), array.ndim)
            for key, fetch in zip(compiled.captured_keys, compiled.captured, strict=True)
        }

    def derived(self, kind: str, paths: tuple[Path, ...]) -> Kernel:
        if not self.still_valid():
            raise RuntimeError(
                f"a global or an attribute that `{self.kernel.__name__}` reads has changed since "
                "it was called, so its gradient would be that of another function; pass the value "
                "as an argument"
            )
        how = Derivative(self.kernel, kind, paths)
        if not self.arrays:
            return derived(self.kernel, how)
        kernel = DerivedKernel(self.kernel, how)
        kernel._frozen = self.arrays
        return kernel
