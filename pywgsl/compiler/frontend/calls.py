"""Decides what a call means: a form, a primitive, a constructor or a helper."""

from __future__ import annotations

import dataclasses
import functools
import inspect
from collections.abc import Callable, Hashable, Sequence
from types import BuiltinMethodType, FunctionType
from typing import Any

from ...language import numeric
from ...language.intrinsics import unpack2x16float
from ...language.operators import TO_U8
from ...language.primitive import PRIMITIVES
from ...language.types import F16, U8
from ...language.vectors import type_named_by, vec2f
from . import gpu_forms, outside, records, unsupported  # noqa: F401  (gpu_forms fills FORMS)
from .arithmetic import apply, construct
from .conversions import convert
from .forms import FORMS
from .helpers import Helpers
from .scopes import Closure
from .values import Method, Value, describe, field_names, is_static

_signature = functools.cache(inspect.signature)
_CACHED = type(functools.cache(len))


class Calls(Helpers):
    def call(self, callee: Value, args: Sequence[Value], keywords: dict[str, Value]) -> Value:
        b = self.b
        if isinstance(callee, Closure):
            return self.call_helper(callee, args, keywords)
        if isinstance(callee, Method):
            if callee.function is getattr(type(callee.receiver), "_replace", None) and not args:
                return records.replace(b, callee.receiver, keywords)
            return self.call(callee.function, [callee.receiver, *args], keywords)
        if method := self.own_method(callee, "call"):
            return self.call(method, args, keywords)
        if not callable(callee):
            hint = unsupported.HABITS.get(getattr(callee, "__name__", ""), "")
            raise b.error(f"{describe(callee)} cannot be called", hint)
        name = getattr(callee, "__name__", type(callee).__name__)
        if isinstance(callee, Hashable):
            if callee in FORMS:
                return self.call_form(FORMS[callee], name, args, keywords)
            if callee in PRIMITIVES:
                return apply(b, PRIMITIVES[callee], *self.positional(callee, name, args, keywords))
            callee = numeric.SUBSTITUTES.get(callee, callee)
        if callee is dataclasses.replace and len(args) == 1:
            return records.replace(b, args[0], keywords)
        if isinstance(callee, FunctionType) and not _is_foreign(callee):
            return self.call_function(callee, args, keywords)
        if isinstance(callee, type) and (found := self.make(callee, args, keywords)) is not None:
            return found
        return self.call_object(callee, name, args, keywords)

    def call_form(
        self,
        form: Callable[..., Value],
        name: str,
        args: Sequence[Value],
        keywords: dict[str, Value],
    ) -> Value:
        self.bind_arguments(_signature(form), name, [self, *args], keywords)
        return form(self, *args, **keywords)

    def positional(
        self, callee: Any, name: str, args: Sequence[Value], keywords: dict[str, Value]
    ) -> Sequence[Value]:
        if not keywords and (
            not isinstance(callee, FunctionType) or len(args) == callee.__code__.co_argcount
        ):
            return args
        if not isinstance(callee, FunctionType):
            raise self.b.error(f"`{name}` takes no keyword arguments in a kernel")
        return self.bind_arguments(_signature(callee), name, args, keywords).args

    def make(self, cls: type, args: Sequence[Value], keywords: dict[str, Value]) -> Value:
        """Call a class of values; None if it is some other class."""
        b, target = self.b, type_named_by(cls)
        if field_names(cls) is not None:
            return records.build(b, cls, args, keywords)
        if target is None:
            return None
        if keywords or (len(args) > 1 and not target.shape):
            raise b.error(f"`{target}()` takes {'no keywords' if keywords else 'one value'}")
        if target.shape:
            return construct(b, target, args)
        value = convert(b, args[0] if args else 0, target.loaded)
        if target == U8:
            return apply(b, TO_U8, value)
        if target == F16:
            packed = self.call(numeric.pack2x16float, [self.call(vec2f, [value, 0.0], {})], {})
            return self.attribute(apply(b, PRIMITIVES[unpack2x16float], packed), "x")
        return value

    def call_object(
        self, callee: Any, name: str, args: Sequence[Value], keywords: dict[str, Value]
    ) -> Value:
        b = self.b
        if isinstance(callee, functools.partial):
            fixed = {key: outside.admit(b, value, key) for key, value in callee.keywords.items()}
            function, *first = outside.admit(b, (callee.func, *callee.args), "partial")
            return self.call(function, [*first, *args], fixed | keywords)
        if isinstance(callee, _CACHED):
            return self.call(callee.__wrapped__, args, keywords)
        # pywgsl's own callables say what they are inside a kernel.
        inside = getattr(type(callee), "_inside_kernel", None)
        if inside is not None:
            if (function := inside(callee)) is None:
                raise b.error(
                    f"`{name}` is a kernel, and a kernel cannot launch another",
                    "Call both from the host, or move the shared code to a plain function.",
                )
            return self.call(function, args, keywords)
        receiver = (
            getattr(callee, "__self__", None) if isinstance(callee, BuiltinMethodType) else None
        )
        if isinstance(receiver, str | int | float | tuple) and is_static(
            (receiver, args, *keywords.values())
        ):
            try:
                result = callee(*args, **keywords)
            except Exception as error:
                raise b.error(f"`{name}` fails here: {error}") from None
            return tuple(result) if isinstance(result, list) else result
        method = inspect.getattr_static(type(callee), "__call__", None)
        if (
            isinstance(method, FunctionType)
            and not isinstance(callee, type)
            and not _is_foreign(method)
        ):
            return self.call(outside.attribute(b, self.guards, callee, "__call__"), args, keywords)
        hint = unsupported.HABITS.get(name, "Call it outside the kernel, and pass the result in.")
        if isinstance(callee, type) and name not in unsupported.HABITS:
            hint = "Kernels can make a `NamedTuple` or a `@dataclass(frozen=True)`."
        module = getattr(callee, "__module__", None)
        shown = f"{module}.{name}" if module in ("numpy", "math", "torch", "itertools") else name
        raise b.error(f"`{shown}` cannot be called in a kernel", hint)


def _is_foreign(function: FunctionType) -> bool:
    """Whether it belongs to an array library: it has Python source, but is no use in a kernel."""
    module = function.__module__ or ""
    packages = ("numpy", "torch", "scipy", "triton", "numba", "warp", "random")
    return module.partition(".")[0] in packages or module.startswith("pywgsl.runtime")
