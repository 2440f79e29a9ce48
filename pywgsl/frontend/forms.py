"""Python's, `math`'s and NumPy's functions that are more than one primitive."""

from __future__ import annotations

import ast
import builtins
import functools
import itertools
import math
import operator
import typing
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .. import ir
from ..language import intrinsics
from ..language import operators as ops
from ..language.datatypes import BOOL, C64, F32, I32, Type
from ..language.elements import type_named_by
from ..language.primitive import EVERYTHING, INTEGERS, LONGS, PRIMITIVES, Primitive
from ..language.types import ArrayND
from ..language.vectors import CLASSES
from ..stdlib import complexes, gradients, longs, numeric, special  # noqa: F401  (they declare built-ins)
from . import text
from .arithmetic import add, apply, each_component, negate, subtract
from .builder import Builder
from .conversions import as_int, convert, numeric_type, rely_on_type, static_int, truth
from .evaluator import Evaluator
from .iteration import count, iterate, unrolled
from .operators import binary
from .values import (
    AnyArray,
    Counted,
    Hole,
    Range,
    Stream,
    Tree,
    Value,
    a_type,
    describe,
    is_literal,
    is_static,
    type_of,
    users_class,
)

FORMS: dict[Any, Callable[..., Value]] = {}
"""What compiles each call. It takes the evaluator, then the call's arguments."""


def form(*spellings: Any) -> Callable[[Callable[..., Value]], Callable[..., Value]]:
    def register(function: Callable[..., Value]) -> Callable[..., Value]:
        FORMS.update(dict.fromkeys(spellings, function))
        return function

    return register


def _operator_form(operator: ast.operator) -> Callable[..., Value]:
    return lambda e, a, b, /: binary(e, operator, a, b)


_OPERATORS: dict[Any, list[Any]] = {
    ast.Add: [np.add],
    ast.Sub: [np.subtract],
    ast.Mult: [np.multiply],
    ast.Div: [np.divide],
    ast.FloorDiv: [np.floor_divide],
    ast.Mod: [np.mod],
    ast.Pow: [builtins.pow],
    ast.MatMult: [np.matmul, np.dot],
    ast.BitAnd: [np.bitwise_and],
    ast.BitOr: [np.bitwise_or],
    ast.BitXor: [np.bitwise_xor],
}
for _operator, _spellings in _OPERATORS.items():
    form(*_spellings)(_operator_form(_operator()))


def _logic(b: Builder, primitive: Primitive, args: Sequence[Value]) -> Value:
    def of_scalars(*scalars: Value) -> Value:
        return apply(b, primitive, *(truth(b, each) for each in scalars))

    return each_component(b, of_scalars, args, "this")


for _logical, _primitive in (
    (np.logical_not, ops.NOT),
    (np.logical_and, ops.BIT_AND),
    (np.logical_or, ops.BIT_OR),
    (np.logical_xor, ops.BIT_XOR),
):
    form(_logical)(lambda e, *xs, how=_primitive: _logic(e.b, how, xs))
form(np.invert)(
    lambda e, x, /: (
        _logic(e.b, ops.NOT, [x])
        if (type_of(x) or F32).scalar is BOOL
        else apply(e.b, ops.INVERT, x)
    )
)
form(np.square)(lambda e, x, /: apply(e.b, ops.MULTIPLY, x, x))


@form(np.clip)
def _clip(e: Evaluator, x: Value, low: Value, high: Value, /) -> Value:
    if e.differentiating:
        return e.call(gradients.clip, [x, low, high], {})
    if isinstance(x, ir.Var) and x.type.scalar is F32 and {type(low), type(high)} <= {int, float}:
        if -1e38 < low <= high < 1e38:
            return e.call(numeric.clip, [x, low, high], {})
    return e.call(np.minimum, [e.call(np.maximum, [x, low], {}), high], {})


form(np.negative)(lambda e, x, /: negate(e.b, x))
form(operator.index)(
    lambda e, x, /: x if isinstance(x, ir.Var) and x.type in LONGS else as_int(e.b, x, "this")
)
form(typing.cast)(lambda e, type, value, /: value)
form(bool, np.bool_)(lambda e, x=False, /: truth(e.b, x))
form(tuple)(lambda e, items=(), /: tuple(unrolled(e.b, items, "`tuple()`")))
form(list)(lambda e, items=(), /: list(unrolled(e.b, items, "`list()`")))


@form(np.round)
def _numpys_round(e: Evaluator, x: Value, /) -> Value:
    is_whole = (type_of(x) or F32).scalar in INTEGERS + LONGS
    return apply(e.b, intrinsics.SAME if is_whole else intrinsics.ROUND, x)


@form(np.power)
def _numpys_power(e: Evaluator, base: Value, exponent: Value, /) -> Value:
    if (type_of(base) or F32).scalar not in (F32, C64) and type_of(exponent) is I32:
        if is_static(exponent) and exponent < 0:
            raise e.b.error("NumPy refuses an integer to a negative power", "Write `x ** -1`.")
    return binary(e, ast.Pow(), base, exponent)


@form(divmod)
def _divmod(e: Evaluator, a: Value, b: Value, /) -> Value:
    return binary(e, ast.FloorDiv(), a, b), binary(e, ast.Mod(), a, b)


def _plain(e: Evaluator, value: Value, target: Type) -> Value:
    """`int(x)` or `float(x)`. A compile-time value becomes a literal."""
    name = "int" if target == I32 else "float"
    if isinstance(value, str) or (
        type_of(value) in (*EVERYTHING, *LONGS) and not isinstance(value, ir.Var)
    ):
        try:
            return int(value) if target == I32 else float(value)
        except (ValueError, OverflowError) as error:
            raise e.b.error(f"`{name}()` fails here: {error}") from None
    numeric_type(e.b, value, f"`{name}()`")
    return convert(e.b, value, target)


form(int)(lambda e, x=0, /: _plain(e, x, I32))
form(float)(lambda e, x=0.0, /: _plain(e, x, F32))


@form(math.pow)
def _pow(e: Evaluator, x: Value, y: Value, /) -> Value:
    return apply(e.b, ops.POWER, _plain(e, x, F32), y)


def _to_integer(rounding: Primitive | None) -> Callable[..., Value]:
    def rounded(e: Evaluator, x: Value, /) -> Value:
        if (found := numeric_type(e.b, x, "rounding")).shape and found.scalar is F32:
            raise e.b.error(
                f"this rounds one number to an int, not {a_type(found)}",
                "`np.floor`, `np.ceil`, `np.trunc` and `np.round` take vectors. For ints, convert "
                "the result, as in `vec2i(np.floor(v))`.",
            )
        if found.scalar not in (F32, C64):
            return apply(e.b, intrinsics.SAME, x)
        return _plain(e, apply(e.b, rounding, x) if rounding else x, I32)

    return rounded


form(math.floor)(_to_integer(intrinsics.FLOOR))
form(math.ceil)(_to_integer(intrinsics.CEIL))
form(math.trunc)(_to_integer(None))


@form(round)
def _round(e: Evaluator, number: Value, ndigits: Value = None) -> Value:
    if ndigits is None:
        return _to_integer(intrinsics.ROUND)(e, number)
    if is_literal(number) and isinstance(ndigits, int) and abs(ndigits) < 1000:
        return round(number, ndigits)
    raise e.b.error(
        "`round` cannot keep decimal digits at run time", "Write `round(x * 100) / 100` for two."
    )


@form(math.log)
def _log(e: Evaluator, x: Value, base: Value = None, /) -> Value:
    logarithm = apply(e.b, intrinsics.LOG, x)
    return logarithm if base is None else apply(e.b, ops.DIVIDE, logarithm, _log(e, base))


def _extreme(primitive: Primitive) -> Callable[..., Value]:
    def extreme(e: Evaluator, first: Value, /, *more: Value) -> Value:
        items = [first, *more] if more else list(unrolled(e.b, first, f"`{primitive.name}`"))
        if not items:
            raise e.b.error(f"`{primitive.name}` of nothing has no value")
        return functools.reduce(lambda a, b: apply(e.b, primitive, a, b), items)

    return extreme


form(min)(_extreme(intrinsics.MIN))
form(max)(_extreme(intrinsics.MAX))


def _accumulate(
    e: Evaluator, operator: ast.operator, items: Value, start: Value, what: str
) -> Value:
    total = start
    for position, item in enumerate(unrolled(e.b, items, what)):
        neutral = type(start) is int and start == isinstance(operator, ast.Mult) and not position
        found = type_of(item)
        total = item if neutral and found and found != BOOL else binary(e, operator, total, item)
    return total


form(sum)(lambda e, items, /, start=0: _accumulate(e, ast.Add(), items, start, "`sum`"))
form(math.prod)(
    lambda e, items, /, *, start=1: _accumulate(e, ast.Mult(), items, start, "`math.prod`")
)


@form(math.fsum)
def _fsum(e: Evaluator, items: Value, /) -> Value:
    terms = tuple(_plain(e, each, F32) for each in unrolled(e.b, items, "`math.fsum`"))
    try:
        return math.fsum(terms) if is_static(terms) else e.call(numeric.exact_sum, [terms], {})
    except (OverflowError, ValueError) as error:
        raise e.b.error(f"`math.fsum` fails here: {error}") from None


def _fold(primitive: Primitive, start: Value) -> Callable[..., Value]:
    def fold(e: Evaluator, /, *items: Value) -> Value:
        padded = items if len(items) > 1 else (start, *items)
        return functools.reduce(lambda a, b: apply(e.b, primitive, a, b), padded)

    return fold


form(math.hypot)(_fold(PRIMITIVES[np.hypot], 0.0))
form(math.gcd)(_fold(PRIMITIVES[np.gcd], 0))
form(math.lcm)(_fold(PRIMITIVES[np.lcm], 1))


def _pairs(e: Evaluator, p: Value, q: Value, operator: ast.operator) -> list[Value]:
    return [
        binary(e, operator, *pair) for pair in unrolled(e.b, _zip(e, p, q, strict=True), "this")
    ]


form(math.dist)(lambda e, p, q, /: FORMS[math.hypot](e, *_pairs(e, p, q, ast.Sub())))
if hasattr(math, "sumprod"):
    form(math.sumprod)(lambda e, p, q, /: FORMS[sum](e, _pairs(e, p, q, ast.Mult())))


@form(math.ulp)
def _ulp(e: Evaluator, x: Value, /) -> Value:
    return e.call(numeric.ulp, [convert(e.b, x, F32)], {})


def _search(decisive: bool) -> Callable[..., Value]:
    def search(e: Evaluator, items: Value, /) -> Value:
        remaining = unrolled(e.b, items, "`any`" if decisive else "`all`")
        exhausted = False

        def following() -> Value:
            nonlocal exhausted
            for item in remaining:
                return truth(e.b, item)
            exhausted = True
            return not decisive

        found: Value = not decisive
        while found is not decisive and not exhausted:
            arms = (lambda: decisive, following)
            found = e.choose(found, *(arms if decisive else arms[::-1]))
        return found

    return search


form(any)(_search(True))
form(all)(_search(False))


@form(len)
def _len(e: Evaluator, value: Value, /) -> Value:
    if isinstance(value, (tuple, list, str)):
        return len(value)
    if isinstance(value, (range, Range)):
        return count(e.b, value).length
    shape = value.shape if isinstance(value, AnyArray) else (type_of(value) or BOOL).shape
    if not shape:
        raise e.b.error(f"{describe(value)} has no `len`")
    return shape[0]


@form(range)
def _range(e: Evaluator, first: Value, stop: Value = None, step: Value = 1, /) -> Value:
    given = (0, first, step) if stop is None else (first, stop, step)
    bounds = [as_int(e.b, each, "an argument of `range`") for each in given]
    if isinstance(bounds[2], int) and bounds[2] == 0:
        raise e.b.error("the step of a `range` cannot be zero")
    return range(*bounds) if all(isinstance(each, int) for each in bounds) else Range(*bounds)


def _stepwise(e: Evaluator, items: Value) -> Stream | Counted:
    """Like `iterate`, but a loop over a range stays a loop."""
    return count(e.b, items) if isinstance(items, range) else iterate(e.b, items)


@form(enumerate)
def _enumerate(e: Evaluator, iterable: Value, start: Value = 0) -> Value:
    b, items = e.b, _stepwise(e, iterable)
    first = b.copy(as_int(b, start, "the start of `enumerate`"))
    if isinstance(items, Counted):
        return Counted(items.length, lambda k: (add(b, first, k), items.item(k)))
    return Stream((add(b, first, k), item) for k, item in enumerate(items.items))


@form(zip)
def _zip(e: Evaluator, /, *iterables: Value, strict: Value = False) -> Value:
    b, sources = e.b, [_stepwise(e, each) for each in iterables]
    counted = [source for source in sources if isinstance(source, Counted)]
    if sources and len(counted) == len(sources):
        if strict is not False:
            raise b.error("`strict` only works on tuples", "Assert that the lengths are equal.")
        length = FORMS[min](e, [source.length for source in counted])
        return Counted(length, lambda k: tuple(source.item(k) for source in counted))
    streams = [unrolled(b, source, "`zip` with a tuple") for source in sources]

    def items() -> Any:
        try:
            yield from zip(*streams, strict=bool(static_int(b, strict, "`strict`")))
        except ValueError:
            raise b.error("the arguments of `zip` differ in length") from None

    return Stream(items())


@form(reversed)
def _reversed(e: Evaluator, sequence: Value, /) -> Value:
    b = e.b
    if isinstance(sequence, range):
        return sequence[::-1]
    if isinstance(sequence, Range) and sequence.step == 1:
        return Range(subtract(b, sequence.stop, 1), subtract(b, sequence.start, 1), -1)
    items = iterate(b, sequence)
    if isinstance(items, Counted):
        last = subtract(b, items.length, 1)
        return Counted(items.length, lambda k: items.item(subtract(b, last, k)))
    return Stream(reversed(list(unrolled(b, items, "`reversed`"))))


@form(itertools.product)
def _product(e: Evaluator, /, *iterables: Value, repeat: Value = 1) -> Value:
    pools = [list(unrolled(e.b, each, "`itertools.product`")) for each in iterables]
    times = static_int(e.b, repeat, "`repeat`")
    if times < 0:
        raise e.b.error("`repeat` cannot be negative")
    e.b.step(times)
    return Stream(itertools.product(*pools, repeat=times))


@form(type)
def _type(e: Evaluator, value: Value, /) -> Value:
    if isinstance(value, ir.Var):
        e.b.typed.setdefault(e.scope.code, []).append(value)
        return CLASSES[value.type]
    if isinstance(value, Tree):
        raise e.b.error(f"{describe(value)} has no `type` in a kernel", "Use its `.dtype`.")
    return users_class(type(value))


@form(isinstance)
def _isinstance(e: Evaluator, value: Value, classes: Value, /) -> Value:
    if isinstance(value, ir.Var):
        return rely_on_type(e.b, value, lambda type: _is_instance(e, Hole(type), classes))
    return _is_instance(e, value, classes)


def _is_instance(e: Evaluator, value: Value, classes: Value) -> bool:
    if isinstance(classes, tuple):
        return any(_is_instance(e, value, each) for each in classes)
    if not isinstance(classes, type):
        raise e.b.error(f"`isinstance` needs a class, not {describe(classes)}")
    if isinstance(value, AnyArray):
        return classes in (np.ndarray, object) or (
            issubclass(classes, ArrayND) and classes.rank in (None, len(value.shape))
        )
    found = type_of(value)
    if found and type_named_by(classes):
        return found == type_named_by(classes) or (found == BOOL and classes is int)
    # Any class can be registered with an abstract one. Python's own have what Python gave them.
    is_pythons = classes.__module__ in ("typing", "numbers", "collections.abc")
    is_usual = type_of(value) or type(value).__module__ == "builtins"
    e.guards.tells_all &= type(classes) is type or (is_pythons and bool(is_usual))
    if isinstance(value, Hole):
        return issubclass(CLASSES[value.type], classes)
    return issubclass(range if isinstance(value, Range) else _type(e, value), classes)


@form(print)
def _print(
    e: Evaluator, /, *values: Value, sep: Value = None, end: Value = None, flush: Value = False
) -> None:
    b = e.b
    between, after = " " if sep is None else sep, "\n" if end is None else end
    if not isinstance(between, str) or not isinstance(after, str):
        raise b.error("`sep` and `end` must be strings that are known at compile time")
    line = text.joined((text.shown(b, value) for value in values), between, after=after)
    b.emit(ir.Print(*text.message(b, line)))


@form(breakpoint)
def _breakpoint(e: Evaluator) -> None:
    e.b.need_device("`breakpoint()`")
    e.b.has_breakpoint = True
    e.b.emit(ir.Breakpoint(e.scope.function.__globals__))
