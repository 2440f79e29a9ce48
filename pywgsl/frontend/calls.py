"""Decides what a call means: a form, a primitive, a constructor or a helper."""

from __future__ import annotations

import ast
import dataclasses
import functools
import inspect
import math
from collections.abc import Callable, Hashable, Sequence
from types import BuiltinMethodType, FunctionType
from typing import Any

import numpy as np

from .. import ir
from ..errors import CompileError
from ..language import operators as ops
from ..language.datatypes import BF16, BOOL, C64, F16, F32, I32
from ..language.derivatives import stop_gradient
from ..language.elements import is_record_class, type_named_by
from ..language.intrinsics import unpack2x16float
from ..language.primitive import PRIMITIVES
from ..language.vectors import vec2f
from ..stdlib import gradients, numeric, storage
from . import outside, records, unsupported, whole_arrays
from .arithmetic import apply, construct
from .attributes import attribute_of
from .conversions import convert, truth
from .evaluator import RULES, Evaluator, rule
from .forms import FORMS
from .helpers import bind_arguments, call_as_written, call_helper
from .operators import own_method
from .scopes import Closure
from .values import (
    ArrayRef,
    HostArray,
    Method,
    Partial,
    Tree,
    Value,
    describe,
    is_static,
    record_class,
    type_of,
)
from .variants import Inlined, call_deferred

_signature = functools.cache(inspect.signature)
_SPECIAL_METHODS: dict[Any, str] = {
    each: each.__name__
    for each in (abs, round, int, float, divmod, math.floor, math.ceil, math.trunc)
}
"""The functions that a record can define for itself, each with its method."""
_GIVE_PYTHONS = (int, float, complex, bool, round, any, all)
_CACHED = type(functools.cache(len))


@rule(ast.Call, role="apply")
def _call(e: Evaluator, callee: Value, args: Sequence[Value], keywords: dict[str, Value]) -> Value:
    b = e.b
    if isinstance(callee, Closure):
        return call_helper(e, callee, args, keywords)
    if isinstance(callee, Partial):
        return e.call(callee.function, [*callee.args, *args], callee.keywords | keywords)
    if isinstance(callee, Tree) and (type(callee), "apply") in RULES:
        return RULES[type(callee), "apply"](e, callee, args, keywords)
    if isinstance(callee, Method):
        if callee.function is getattr(type(callee.receiver), "_replace", None) and not args:
            return records.replace(b, callee.receiver, keywords)
        return e.call(callee.function, [callee.receiver, *args], keywords)
    if method := own_method(e, callee, "call"):
        return e.call(method, args, keywords)
    if not callable(callee):
        hint = unsupported.HABITS.get(getattr(callee, "__name__", ""), "")
        raise b.error(f"{describe(callee)} cannot be called", hint)
    name = getattr(callee, "__name__", type(callee).__name__)
    if str(getattr(callee, "__module__", "")).startswith("numpy") and not isinstance(
        callee, (np.ufunc, type)
    ):
        e.calls_numpy |= not e.scope.code.in_library
        e.trace(b.span and b.span.node, np.ndarray)
    if isinstance(callee, Hashable):
        if callee in _SPECIAL_METHODS and args and not keywords:
            if method := own_method(e, args[0], _SPECIAL_METHODS[callee]):
                return e.call(method, args[1:], {})
        if getattr(callee, "__module__", "") == "math" and C64 in map(type_of, args):
            raise b.error(f"`math.{name}` takes no complex numbers", "Use `cmath`.")
        callee = numeric.SUBSTITUTES.get(callee, callee)
        if callee is abs and args and isinstance(args[0], HostArray):
            return whole_arrays.call_method(e, "__abs__", *args)
        if callee in PRIMITIVES or _takes_numbers(callee):
            args = list(map(e.unboxed, args))
        if callee in FORMS:
            return _classed(e, callee, args, _call_form(e, FORMS[callee], name, args, keywords))
        if callee in PRIMITIVES:
            given = _positional(e, callee, name, args, keywords)
            return _classed(e, callee, args, apply(b, PRIMITIVES[callee], *given))
    if callee is dataclasses.replace and len(args) == 1:
        return records.replace(b, args[0], keywords)
    if isinstance(callee, FunctionType) and not _is_foreign(callee):
        if "at_compile_time" in callee.__dict__:
            return whole_arrays.call_now(b, callee, args, keywords)
        if e.differentiating and ("backward" in callee.__dict__ or callee is stop_gradient):
            return RULES[ast.Call, "with a rule"](e, callee, args, keywords)
        return call_as_written(e, callee, args, keywords)
    if isinstance(callee, type) and (found := _make(e, callee, args, keywords)) is not None:
        return _classed(e, callee, args, found)
    return _call_object(e, callee, name, args, keywords)


def _takes_numbers(callee: Any) -> bool:
    is_maths = getattr(callee, "__module__", "") in ("math", "cmath")
    is_maths |= isinstance(callee, np.ufunc) or bool(type_named_by(callee))
    return is_maths or callee in (min, max, round, print, range)


def _classed(e: Evaluator, callee: Any, args: Sequence[Value], result: Value) -> Value:
    """A built-in's result, as the class of number that CPython would give."""
    b, found = e.b, type_of(result)
    if not found or found.shape or e.scope.code.in_library:
        return result
    module = "numpy" if isinstance(callee, np.ufunc) else getattr(callee, "__module__", "")
    if isinstance(callee, np.ufunc) and all(type_of(arg) is BOOL for arg in args):
        try:
            dtype = callee.resolve_dtypes((*[np.dtype(bool)] * len(args), None))[-1]
        except TypeError:
            raise b.error(
                f"NumPy's `{callee.__name__}` does not take bools", "Convert them with `int(...)`."
            ) from None
        result = truth(b, result) if dtype.kind == "b" else result
    if (
        module != "numpy"
        and callee not in _GIVE_PYTHONS
        and (module != "math" or callee is math.prod)
    ):
        return result
    if not isinstance(result, ir.Var):
        return np.bool_(result) if module == "numpy" and type(result) is bool else result
    if any(result is arg for arg in args):
        result = b.copy(result)
    return b.classes.note(result, "NumPy's" if module == "numpy" else "Python's")


def _call_form(
    e: Evaluator,
    form: Callable[..., Value],
    name: str,
    args: Sequence[Value],
    keywords: dict[str, Value],
) -> Value:
    bind_arguments(e, _signature(form), name, [e, *args], keywords)
    return form(e, *args, **keywords)


def _positional(
    e: Evaluator, callee: Any, name: str, args: Sequence[Value], keywords: dict[str, Value]
) -> Sequence[Value]:
    if not keywords and (
        not isinstance(callee, FunctionType) or len(args) == callee.__code__.co_argcount
    ):
        return args
    if not isinstance(callee, FunctionType):
        raise e.b.error(f"`{name}` takes no keyword arguments in a kernel")
    return bind_arguments(e, _signature(callee), name, args, keywords).args


def _make(e: Evaluator, cls: type, args: Sequence[Value], keywords: dict[str, Value]) -> Value:
    """Call a class of values; None if it is some other class."""
    b, target = e.b, type_named_by(cls)
    if is_record_class(cls):
        e.trace(b.span and b.span.node, cls)
        return records.build(b, record_class(cls), args, keywords)
    if cls is functools.partial and args:
        return Partial(args[0], tuple(args[1:]), keywords)
    if target is None:
        return None
    if keywords or (len(args) > 1 and not target.shape):
        raise b.error(f"`{target}()` takes {'no keywords' if keywords else 'one value'}")
    if target.shape:
        return construct(b, target, args)
    value = convert(b, args[0] if args else 0, target.loaded)
    if target in (F32, I32) and isinstance(value, ir.Var) and b.grid is None:
        return apply(b, ops.TO_F32 if target is F32 else ops.TO_I32, value)
    if target in ops.NARROWINGS:
        return apply(b, ops.NARROWINGS[target], value)
    if e.differentiating and target in (F16, BF16):
        return e.call(gradients.narrowed, [value, cls], {})
    if target is BF16:
        return e.call(storage.unpacked, [e.call(storage.bfloat_bits, [value], {}), cls], {})
    if target == F16:
        packed = e.call(numeric.pack2x16float, [e.call(vec2f, [value, 0.0], {})], {})
        return attribute_of(e, apply(b, PRIMITIVES[unpack2x16float], packed), "x")
    return value


def _call_object(
    e: Evaluator, callee: Any, name: str, args: Sequence[Value], keywords: dict[str, Value]
) -> Value:
    b = e.b
    if isinstance(callee, functools.partial):
        fixed = {key: outside.admit(b, value, key) for key, value in callee.keywords.items()}
        function, *first = outside.admit(b, (callee.func, *callee.args), "partial")
        return e.call(function, [*first, *args], fixed | keywords)
    if isinstance(callee, _CACHED):
        return e.call(callee.__wrapped__, args, keywords)
    # pywgsl's own callables say what they are inside a kernel.
    if hasattr(type(callee), "_inside_kernel"):
        return _call_own(e, callee, name, args, keywords)
    receiver = getattr(callee, "__self__", None) if isinstance(callee, BuiltinMethodType) else None
    if isinstance(receiver, (str, int, float, tuple)) and is_static(
        (receiver, args, *keywords.values())
    ):
        try:
            result = callee(*args, **keywords)
        except Exception as error:
            raise b.error(f"`{name}` fails here: {error}") from None
        return tuple(result) if isinstance(result, list) else result
    method = inspect.getattr_static(type(callee), "__call__", None)
    is_plain = isinstance(method, FunctionType) and not _is_foreign(method)
    if (is_plain or hasattr(type(method), "_inside_kernel")) and not isinstance(callee, type):
        return e.call(outside.attribute(b, e.guards, callee, "__call__"), args, keywords)
    hint = unsupported.HABITS.get(name, "Call it outside the kernel, and pass the result in.")
    if getattr(callee, "__module__", None) == "numpy.linalg":
        name, hint = f"numpy.linalg.{name}", unsupported.LINEAR_ALGEBRA
    elif isinstance(callee, type) and name not in unsupported.HABITS:
        hint = "Kernels can make a `NamedTuple` or a dataclass."
    module = getattr(callee, "__module__", None)
    shown = f"{module}.{name}" if module in ("numpy", "math", "torch", "itertools") else name
    raise b.error(f"`{shown}` cannot be called in a kernel", hint)


def _is_foreign(function: FunctionType) -> bool:
    """Whether it belongs to an array library: it has Python source, but is no use in a kernel."""
    module, defined_in = function.__module__ or "", function.__globals__.get("__name__", "")
    packages = ("numpy", "torch", "scipy", "triton", "numba", "warp", "random")
    return module.partition(".")[0] in packages or defined_in.startswith(
        ("pywgsl.runtime", "pywgsl.jit", "pywgsl.bulk", "pywgsl.tools")
    )


def _call_own(
    e: Evaluator, callee: Any, name: str, args: Sequence[Value], keywords: dict[str, Value]
) -> Value:
    """A kernel or an elementwise function. It checks its arguments, and says what to run."""
    b, outer = e.b, (e.b.types, e.within, e.array_function, e.b.span)
    try:
        found: Inlined = callee._inside_kernel(args, keywords, b.grid is None)
    except (TypeError, OverflowError) as error:
        raise b.error(f"`{name}` cannot be called like this: {error}") from None
    except CompileError as error:
        raise error if error.locations else b.error(error.cause, error.hint) from None
    if found.guards is not None:
        e.guards.include(found.guards)
    if found.deferred and not ((e.plain or e.differentiating) and found.function):
        e.has_shortcuts |= bool(found.function)
        return call_deferred(b, name, found.deferred)
    if found.signature:
        b.types, e.within = b.types | dict(found.signature.types), (found.function, found.signature)
    if found.is_array_function and b.grid is None:
        if not e.array_function:  # it may be reached through an operator or a method
            b.span = b.authors_spans()[0]
        e.array_function, e.has_array_functions = e.array_function or name, True
    elif found.is_array_function:
        args = list(map(e.unboxed, found.args))
        if any(isinstance(each, ArrayRef) for each in args):
            raise b.error(
                f"`{name}` cannot take a whole array inside a parallel loop",
                "Call it before the loop, or pass it an element.",
            )
        found = found._replace(args=args)
    passed = set(map(id, (*args, *keywords.values())))

    def admitted(value: Any) -> Value:
        """Defaults, and what `specialize` fixed, come from outside."""
        is_outside = found.signature and id(value) not in passed
        return outside.admit(b, value, name) if is_outside else value

    try:
        own = {key: admitted(value) for key, value in found.keywords.items()}
        return e.call(found.function, list(map(admitted, found.args)), own)
    finally:
        b.types, e.within, e.array_function, b.span = outer
