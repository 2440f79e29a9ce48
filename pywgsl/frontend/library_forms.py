"""The built-ins of `language.library`, with which the array functions are written."""

from __future__ import annotations

from .. import ir
from ..language import library
from ..language.datatypes import I32
from ..language.primitive import PRIMITIVES
from ..stdlib import arrays
from . import host_arrays
from .arithmetic import apply, unravel
from .conversions import numeric_type, operand
from .evaluator import Evaluator
from .forms import form
from .values import Value, is_static

form(library.unravel)(lambda e, flat, shape: unravel(e.b, flat, shape))
form(library.unshared)(lambda e, array, other: host_arrays.beside(e.b, "unshared", array, other))


@form(library.fold)
def _fold(e: Evaluator, count: Value, term: Value, combine: Value, start: Value) -> Value:
    b, e.has_array_functions = e.b, True
    type = numeric_type(b, start, "`fold`")
    total, k = b.bind(operand(b, start, type), "total", named=True), ir.Var("k", I32, named=True)
    loop = b.emit(ir.For(k, ir.integer(0), operand(b, count, I32), ir.integer(1), []))
    loop.is_spread, loop.combine = True, combine
    with b.inside(loop.blocks[0]):
        combined = e.call(combine, [total, e.call(term, [k], {})], {})
        b.emit(ir.Assign(total, operand(b, combined, type)))
    return b.copy(total)


@form(arrays.stretched)
def _stretched(e: Evaluator, first: Value, second: Value) -> Value:
    if first is second or is_static(first):
        return second if first == 1 else first
    if is_static(second):
        return first if second == 1 else second
    length = apply(e.b, PRIMITIVES[arrays.stretched], first, second)
    length.name, length.is_size = "length", True
    return length


@form(arrays.clash)
def _clash(e: Evaluator, first: Value, second: Value) -> Value:
    if first is second or any(is_static(each) and each == 1 for each in (first, second)):
        return False
    return apply(e.b, PRIMITIVES[arrays.clash], first, second)


@form(library.shared_barrier)
def _shared_barrier(e: Evaluator) -> None:
    e.b.need_workgroup("`shared_barrier`")
    e.b.emit(ir.Eval(barrier := ir.Barrier()))
    barrier.orders_storage = False
