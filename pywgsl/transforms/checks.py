"""Under `checked()`, puts a test for its fault before each operation that can have one."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

from .. import ir
from ..language import intrinsics
from ..language import operators as ops
from ..language.datatypes import F32, I32, Type
from ..language.primitive import PRIMITIVES
from ..stdlib import faults, numeric
from .lowering import Library

Fault = tuple[Callable[..., bool], list[ir.Expr], type[Exception], str, list[ir.Expr]]
"""A test and its arguments; the error, its message and the values in that."""

_OVERFLOWS: dict[Any, tuple[Callable[..., bool], str]] = {
    ops.ADD: (faults.sum_overflows, "{} + {}"),
    ops.SUBTRACT: (faults.difference_overflows, "{} - {}"),
    ops.MULTIPLY: (faults.product_overflows, "{} * {}"),
    ops.FLOOR_DIV: (faults.quotient_overflows, "{} // {}"),
    ops.SHIFT_LEFT: (faults.shift_overflows, "{} << {}"),
    ops.INTEGER_POWER: (faults.power_overflows, "{} ** {}"),
    ops.NEGATE: (faults.is_least, "-({})"),
    intrinsics.ABS: (faults.is_least, "abs({})"),
    PRIMITIVES[numeric.gcd]: (faults.gcd_overflows, "gcd({}, {})"),
    PRIMITIVES[numeric.lcm]: (faults.lcm_overflows, "lcm({}, {})"),
}
_NARROWED = {each: to for to, each in ops.NARROWINGS.items()}


def insert_checks(block: ir.Block, library: Library) -> None:
    """The block must still have one operation per statement, so that operands can be read twice."""
    checked: ir.Block = []
    for statement in block:
        for inner in statement.blocks:
            insert_checks(inner, library)
        for test, args, error, template, shown in faults_of(statement):
            report = ir.Raise(error, template, list(map(ir.copied, shown)), fault=True)
            checked.append(
                ir.Check(library.call(test, *map(ir.copied, args)), report.at(statement.span))
            )
        checked.append(statement)
    block[:] = checked


def faults_of(statement: ir.Stmt) -> Iterator[Fault]:
    if isinstance(statement, ir.For) and isinstance(step := statement.args[2], ir.Var):
        yield faults.is_zero, [step], ValueError, "the step of a range is zero", []
    if isinstance(statement, ir.Store) and statement.array.element in ops.NARROWINGS:
        yield _misfit(statement.args[1:], statement.array.element)
    if not isinstance(statement, ir.Assign) or statement.trusted:
        return
    expr = statement.args[0]
    if isinstance(expr, ir.Index):
        lengths = ["{}" if isinstance(each, ir.Var) else str(each) for each in expr.shape]
        text = f"index {{}} is out of range for axis {expr.axis} of {expr.subject}, of shape "
        text += f"({', '.join(lengths)}{',' * (len(lengths) == 1)})"
        shown = [expr.args[0], *(each for each in expr.shape if isinstance(each, ir.Var))]
        yield faults.out_of_range, expr.args, IndexError, text, shown
    elif isinstance(expr, (ir.Op, ir.Convert)) and expr.type.scalar.kind in "iu":
        for k in range(expr.type.shape[0] if expr.type.shape else 1):
            yield from _scalar_checks(expr, [_component(arg, k) for arg in expr.args])


def _component(value: ir.Expr, position: int) -> ir.Expr:
    if not value.type.shape or position >= value.type.shape[0]:
        return value
    return ir.Member(value, position)


def _scalar_checks(expr: ir.Op | ir.Convert, args: list[ir.Expr]) -> Iterator[Fault]:
    result = expr.type.scalar
    if isinstance(expr, ir.Convert):
        (least, most), source = result.limits, args[0].type
        if source is F32 or source.limits[0] < least or source.limits[1] > most:
            yield (
                faults.outside(result),
                args,
                OverflowError,
                f"{{}} does not fit in {result}",
                args,
            )
        return
    primitive = expr.primitive
    if primitive in (ops.FLOOR_DIV, ops.FLOOR_MOD):
        yield faults.is_zero, args[1:], ZeroDivisionError, f"{{}} {primitive.name} 0", args[:1]
    if primitive in (ops.SHIFT_LEFT, ops.SHIFT_RIGHT) and isinstance(args[1], ir.Var):
        count: list[ir.Expr] = [ir.Bitcast(args[1], I32)]
        test, text = faults.bad_long_shift if result.paired else faults.bad_shift, "shift count {}"
        yield test, args[1:], ValueError, f"{text} is outside 0 to {result.bits - 1}", count
    if primitive is ops.RANGE_LENGTH:
        yield faults.is_zero, args[2:], ValueError, "the step of a range is zero", []
    if primitive in _NARROWED:
        yield _misfit(args, _NARROWED[primitive])
    if primitive is ops.INTEGER_POWER:
        text, shown = _naming("{} ** {}", args)
        yield faults.is_negative, args[1:], ValueError, f"{text} has a negative exponent", shown
    if primitive.name == "isqrt" and result == I32:
        yield faults.is_negative, args, ValueError, "isqrt({}) has a negative argument", args
    if primitive is PRIMITIVES[numeric.item_count]:
        yield faults.is_negative, args, ValueError, "{} is a negative number of items", args
    if primitive in _OVERFLOWS and result.kind == "i":
        test, text = _OVERFLOWS[primitive]
        text, shown = _naming(text, args)
        yield test, args, OverflowError, f"{text} does not fit in an {result}", shown


def _misfit(value: list[ir.Expr], to: Type) -> Fault:
    article = "an" if to.scalar.kind == "i" else "a"
    return faults.outside(to), value, OverflowError, f"{{}} does not fit in {article} {to}", value


def _naming(template: str, args: list[ir.Expr]) -> tuple[str, list[ir.Expr]]:
    """A thread keeps two words of a fault, so of 64-bit operands only the first is shown."""
    return (template.format("{}", "…"), args[:1]) if args[0].type.paired else (template, args)
