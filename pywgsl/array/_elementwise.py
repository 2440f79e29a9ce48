"""The elementwise functions. Each is a function of scalars, with a rule for its types."""

from __future__ import annotations

import inspect
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..frontend.variants import Inlined
from ..language.library import at_compile_time
from ..language.types import ArrayND, Const, i64, u64
from ..runtime.array import DeviceArray
from . import _dtypes as dtypes
from . import _scalars as scalars
from ._axes import require
from ._dtypes import BOOL, I32, floating, kind_of, real_type, result_type, widened
from ._function import Array, ArrayFunction, Operand, composite, on_device, program
from ._programs.maps import converted, mapped, number_as

Types = tuple[Any, tuple[Any, ...], Any]
"""The dtype that numbers take, those that the operands are cast to, and the result's."""


def _alike(common: Any, work: Any, result: Any, operands: Sequence[Any]) -> Types:
    return common, (work,) * len(operands), result


def _same(*operands: Any) -> Types:
    return _alike(common := result_type(*operands), common, common, operands)


def _wrapping(*operands: Any) -> Types:
    return _alike(common := result_type(*operands), widened(common), common, operands)


def _float(*operands: Any) -> Types:
    return _alike(common := floating(result_type(*operands)), common, common, operands)


def _float_test(*operands: Any) -> Types:
    return _alike(common := floating(result_type(*operands)), common, BOOL, operands)


def _real(*operands: Any) -> Types:
    return _alike(common := result_type(*operands), common, real_type(common), operands)


def _logical(*operands: Any) -> Types:
    return _alike(BOOL, BOOL, BOOL, operands)


def _comparing(*operands: Any) -> Types:
    common = dtypes.exact_type(*operands)
    if kind_of(common) == "f" and kind_of(result_type(*operands[:1])) in "iu":
        own = [dtypes.exact_type(each) for each in operands]
        if kind_of(own[1]) in "iu":  # no type holds both
            return None, tuple(dtypes.U64 if x.kind == "u" else dtypes.I64 for x in own), BOOL
    return _alike(common, common, BOOL, operands)


def _power(base: Any, exponent: Any) -> Types:
    common, own = result_type(base, exponent), result_type(exponent)
    is_counted = kind_of(common) in "fc" and dtypes.is_number(exponent) and own == I32
    return None if is_counted else common, (common, I32 if is_counted else common), common


def _choosing(condition: Any, *operands: Any) -> Types:
    return (common := result_type(*operands)), (BOOL, common, common), common


class _Row(NamedTuple):
    function: Callable[..., Any]
    rule: Callable[..., Types]
    kinds: str


_ROWS: dict[str, _Row] = {}


@at_compile_time
def _resolved(name: str, *operands: Any) -> tuple[Callable[..., Any], Types]:
    function, rule, kinds = _ROWS[name]
    dtypes.check_kind(name, result_type(*operands), kinds)
    return function, rule(*operands)


def _applied(name: Const[str], *operands: Any) -> Any:
    function, (common, types, result) = _resolved(name, *operands)
    given = [
        x if isinstance(x, ArrayND) or common is None or own is bool else number_as(x, common)
        for x, own in zip(operands, types, strict=True)
    ]
    return mapped(function, types, result, *given)


class Map(ArrayFunction):
    """An elementwise function. In a parallel loop it is the function of scalars."""

    def __init__(self, name: str, row: _Row, parameters: Sequence[str]) -> None:
        super().__init__(_applied, True)  # type: ignore[arg-type]
        del self.__dict__["__wrapped__"]  # or documentation tools describe `_applied`
        kind, _ROWS[name] = inspect.Parameter.POSITIONAL_ONLY, row
        self.__name__ = self.__qualname__ = self._planner.name = name
        self.__doc__ = f"NumPy's `{name}` of each element."
        self.__signature__ = inspect.Signature([inspect.Parameter(x, kind) for x in parameters])
        self._kinds = dict.fromkeys(parameters, Operand)

    def result_type(self, *operands: Any) -> Any:
        return _resolved(self.__name__, *operands)[1][2]

    def _inside_kernel(self, args: Sequence[Any], keywords: dict[str, Any], on_host: bool) -> Any:
        self._signature.bind(*args, **keywords)
        return Inlined(_applied, [self.__name__, *args], is_array_function=True)

    def _evaluate(self, args: Any, keywords: dict[str, Any]) -> Any:
        if type(None) in map(type, args):
            raise TypeError(f"`{self.__name__}` takes arrays and numbers, not None")
        if DeviceArray not in map(type, args):
            args = on_device(args[0], result_type(*args) if len(args) < 3 else None), *args[1:]
        return super()._evaluate((self.__name__, *args), keywords)


def _unary(name: str, function: Any, rule: Any = _float, kinds: str = "biufc") -> Map:
    return Map(name, _Row(function, rule, kinds), ["x"])


def _binary(name: str, function: Any, rule: Any = _float, kinds: str = "biufc") -> Map:
    return Map(name, _Row(function, rule, kinds), ["x1", "x2"])


def _is_mixed(a: Any, b: Any) -> bool:
    return isinstance(a, i64 | u64) and type(a) is not type(b)


def _less_by_sign(a: Any, b: Any) -> Any:
    return (a < 0) | ((b >= 0) & (scalars.unsigned(a) < scalars.unsigned(b)))


def _equal(a: Any, b: Any) -> Any:
    if _is_mixed(a, b):
        return not (_less_by_sign(a, b) | _less_by_sign(b, a))
    return scalars.equal(a, b)


_less = lambda a, b: _less_by_sign(a, b) if _is_mixed(a, b) else a < b
_at_most = lambda a, b: not _less_by_sign(b, a) if _is_mixed(a, b) else a <= b
_pow = lambda a, b: a**b if isinstance(a, float | complex) else scalars.whole_power(a, b)

abs = _unary("abs", scalars.absolute, _real)
acos = _unary("acos", np.arccos)
acosh = _unary("acosh", np.arccosh)
add = _binary("add", lambda a, b: a + b, _wrapping)
asin = _unary("asin", np.arcsin)
asinh = _unary("asinh", np.arcsinh)
atan = _unary("atan", np.arctan)
atan2 = _binary("atan2", scalars.atan2, kinds="biuf")
atanh = _unary("atanh", np.arctanh)
bitwise_and = _binary("bitwise_and", lambda a, b: a & b, _same, "biu")
bitwise_invert = _unary("bitwise_invert", np.invert, _same, "biu")
bitwise_left_shift = _binary("bitwise_left_shift", scalars.shift_left, _wrapping, "iu")
bitwise_or = _binary("bitwise_or", lambda a, b: a | b, _same, "biu")
bitwise_right_shift = _binary("bitwise_right_shift", scalars.shift_right, _same, "iu")
bitwise_xor = _binary("bitwise_xor", lambda a, b: a ^ b, _same, "biu")
ceil = _unary("ceil", lambda x: scalars.whole(x, np.ceil), _same, "biuf")
conj = _unary("conj", np.conjugate, _same, "iufc")
copysign = _binary("copysign", np.copysign, kinds="biuf")
cos = _unary("cos", np.cos)
cosh = _unary("cosh", np.cosh)
divide = _binary("divide", lambda a, b: a / b)
equal = _binary("equal", _equal, _comparing)
exp = _unary("exp", np.exp)
expm1 = _unary("expm1", np.expm1)
floor = _unary("floor", lambda x: scalars.whole(x, np.floor), _same, "biuf")
floor_divide = _binary("floor_divide", scalars.floor_divide, _same, "iuf")
greater = _binary("greater", lambda a, b: _less(b, a), _comparing, "biuf")
greater_equal = _binary("greater_equal", lambda a, b: _at_most(b, a), _comparing, "biuf")
hypot = _binary("hypot", np.hypot, kinds="biuf")
imag = _unary("imag", np.imag, _real)
isfinite = _unary("isfinite", np.isfinite, _float_test)
isinf = _unary("isinf", np.isinf, _float_test)
isnan = _unary("isnan", np.isnan, _float_test)
less = _binary("less", _less, _comparing, "biuf")
less_equal = _binary("less_equal", _at_most, _comparing, "biuf")
log = _unary("log", np.log)
log10 = _unary("log10", np.log10)
log1p = _unary("log1p", np.log1p)
log2 = _unary("log2", np.log2)
logaddexp = _binary("logaddexp", np.logaddexp, kinds="biuf")
logical_and = _binary("logical_and", lambda a, b: a & b, _logical)
logical_not = _unary("logical_not", lambda x: not x, _logical)
logical_or = _binary("logical_or", lambda a, b: a | b, _logical)
logical_xor = _binary("logical_xor", lambda a, b: a ^ b, _logical)
maximum = _binary("maximum", np.maximum, _same, "biuf")
minimum = _binary("minimum", np.minimum, _same, "biuf")
multiply = _binary("multiply", lambda a, b: a * b, _wrapping)
negative = _unary("negative", scalars.negated, _same, "iufc")
nextafter = _binary("nextafter", np.nextafter, kinds="biuf")
not_equal = _binary("not_equal", lambda a, b: not _equal(a, b), _comparing)
positive = _unary("positive", lambda x: x, _same, "iufc")
pow = _binary("pow", _pow, _power, "iufc")
real = _unary("real", np.real, _real)
reciprocal = _unary("reciprocal", lambda x: 1 / x)
remainder = _binary("remainder", scalars.remainder, _same, "iuf")
round = _unary("round", lambda x: scalars.whole(x, np.rint), _same, "iufc")
sign = _unary("sign", scalars.sign, _same, "iufc")
signbit = _unary("signbit", np.signbit, _float_test, "biuf")
sin = _unary("sin", np.sin)
sinh = _unary("sinh", np.sinh)
sqrt = _unary("sqrt", np.sqrt)
square = _unary("square", lambda x: x * x, _wrapping, "iufc")
subtract = _binary("subtract", lambda a, b: a - b, _wrapping, "iufc")
tan = _unary("tan", np.tan)
tanh = _unary("tanh", np.tanh)
trunc = _unary("trunc", lambda x: scalars.whole(x, np.trunc), _same, "biuf")

where = Map(
    "where",
    _Row(lambda test, a, b: a if test else b, _choosing, "biufc"),
    ["condition", "x1", "x2"],
)
_clip = Map("clip", _Row(np.clip, _same, "iuf"), ["x", "min", "max"])


@at_compile_time
def _bounds(dtype: Any, low: Any, high: Any) -> tuple[Any, Any]:
    """Those of the dtype."""
    common = result_type(dtype, *(each for each in (low, high) if each is not None))
    return (-math.inf, math.inf) if kind_of(common) in "fc" else dtypes.iinfo(common)[2:0:-1]


@at_compile_time
def _can_limit(bound: Any, end: Any, sign: int) -> bool:
    """Not if it is None, or, as in NumPy, an integer past this end of the range."""
    return sign * bound < sign * end if type(bound) is int else bound is not None


@composite
def clip(x: Array, /, min: Operand = None, max: Operand = None) -> Any:
    """`x`, limited to a range. At a bound, the gradient goes to `x`."""
    low, high = _bounds(x.dtype, min, max)
    return _clip(
        x, min if _can_limit(min, low, -1) else low, max if _can_limit(max, high, 1) else high
    )


def check_update(result: Any, x: Any) -> None:
    dtypes.check_same_kind(result.dtype, x.dtype)
    require(result.ndim == x.ndim, "the result has more axes than the array that is updated")
    if result.shape != x.shape:
        raise ValueError(f"a result of the shape {result.shape} cannot be stored in {x.shape}")


@program
def update(function: Const[Any], x: Array, other: Operand) -> Any:
    """What `x += other` and its like do."""
    result = function(x, other)
    check_update(result, x)
    x[...] = converted(result, x.dtype)
    return x
