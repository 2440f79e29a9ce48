"""NumPy's functions and methods for vectors, matrices and complex numbers, and copies of values."""

from __future__ import annotations

import cmath
import copy
import functools
from typing import Any

import numpy as np

from .. import ir
from ..language import intrinsics
from ..language import operators as ops
from ..language.datatypes import C64, F32, U32, U32_MAX
from ..language.elements import type_named_by
from ..language.intrinsics import bitcast
from ..language.primitive import LONGS, PRIMITIVES, Primitive
from ..language.types import u32
from ..language.vectors import CLASSES
from ..stdlib import complexes, linalg, rng
from ..stdlib.rng import Rng
from . import unsupported
from .arithmetic import add, apply, each_component, shape_of, stacked
from .conversions import as_int, convert, numeric_type, static_int
from .elements import own_array
from .evaluator import Evaluator
from .forms import form
from .iteration import unrolled
from .values import (
    AnyArray,
    ArrayRef,
    HostArray,
    Value,
    assemble,
    describe,
    is_literal,
    is_static,
    parts_of,
    type_of,
)

METHODS: dict[str, Any] = {name: getattr(np, name) for name in ("sum", "prod", "min", "max")}
METHODS |= {"any": np.any, "all": np.all, "copy": np.copy, "dot": np.dot, "trace": np.trace}
"""What each method of a vector or matrix calls."""

form(np.shape)(lambda e, a, /: a.shape if isinstance(a, AnyArray) else shape_of(a))
form(np.transpose)(lambda e, a, /: apply(e.b, intrinsics.TRANSPOSE, a))


@form(linalg.refuse)
def _refuse(e: Evaluator, text: Value) -> None:
    raise e.b.error(text)


@form(copy.copy, copy.deepcopy, np.copy)
def _copy(e: Evaluator, value: Value, /) -> Value:
    if any(
        isinstance(each, (ArrayRef, HostArray))
        for each in (value, *(parts_of(value) or {}).values())
    ):
        raise e.b.error(f"{describe(value)} cannot be copied in a kernel", "Make another.")
    return e.b.copy(value)


@form(np.array)
def _array(e: Evaluator, items: Value, /, dtype: Value = None) -> Value:
    def build(value: Value) -> Value:
        if type_of(value):
            return value
        rows = [build(each) for each in unrolled(e.b, value, "`np.array`")]
        # A matrix holds floats, whatever its literals are.
        return stacked(
            e.b,
            [convert(e.b, x, F32.shaped(shape_of(x))) if shape_of(x) else x for x in rows],
            "`np.array`",
        )

    made = build(items)
    scalar = type_named_by(dtype)
    return convert(e.b, made, scalar.scalar.shaped(shape_of(made))) if scalar else made


def _filled(e: Evaluator, shape: Value, value: Value, dtype: Value = None) -> Value:
    lengths = tuple(shape) if isinstance(shape, (tuple, list)) else (shape,)
    scalar = type_named_by(dtype) or numeric_type(e.b, value, "this")
    whole = is_static(lengths) and scalar.scalar.shaped(
        tuple(static_int(e.b, x, "a length") for x in lengths)
    )
    if whole not in CLASSES:
        raise e.b.error(
            "in a kernel NumPy only makes vectors and small matrices", unsupported.HABITS["zeros"]
        )
    return convert(e.b, value, whole)


form(np.full)(_filled)
form(np.zeros)(lambda e, shape, dtype=None: _filled(e, shape, 0.0, dtype))
form(np.ones)(lambda e, shape, dtype=None: _filled(e, shape, 1.0, dtype))
for _function, _test in ((np.equal, ops.EQUAL), (np.not_equal, ops.NOT_EQUAL)):
    form(_function)(
        lambda e, *pair, test=_test: each_component(
            e.b, functools.partial(apply, e.b, test), pair, "this"
        )
    )


def _check_by_component(e: Evaluator, test: Value) -> None:
    if isinstance(test, ir.Var) and test in e.b.whole_tests:
        raise e.b.error(
            "`==` and `!=` on vectors give one bool, where NumPy's arrays would give one for each",
            "Write `np.equal(a, b)` or `np.not_equal(a, b)` to compare by component.",
        )


@form(np.where)
def _where(e: Evaluator, test: Value, a: Value, b: Value, /) -> Value:
    _check_by_component(e, test)
    return _select(e, b, a, test)


@form(intrinsics.select)
def _select(e: Evaluator, if_false: Value, if_true: Value, condition: Value) -> Value:
    choose = functools.partial(apply, e.b, intrinsics.SELECT)
    if not shape_of(condition):
        return choose(if_false, if_true, condition)
    return each_component(e.b, choose, [if_false, if_true, condition], "`np.where`")


def _summary(function: Any, combine: Any) -> None:
    @form(function)
    def summary(e: Evaluator, a: Value, /, axis: Value = None) -> Value:
        b, what = e.b, f"`np.{function.__name__}`"
        if isinstance(a, AnyArray):
            raise b.error(
                f"{what} cannot take the whole array `{a.name}`", unsupported.HABITS["sum"]
            )
        _check_by_component(e, a)
        rank = len(shape_of(a := _array(e, a)))
        along = None if axis is None else static_int(b, axis, "`axis`")
        if along is not None and not -rank <= along < rank:
            raise b.error(f"{describe(a)} has no axis {along}")
        if rank == 2 and along in (1, -1):
            a = apply(b, intrinsics.TRANSPOSE, a)
        for _ in range(rank if along is None else 1):
            items = unrolled(b, a, what)
            if combine in (np.add, np.multiply):
                items = (apply(b, intrinsics.SAME, each) for each in items)  # bools count
            a = functools.reduce(lambda x, y: e.call(combine, [x, y], {}), items)
        return a


for _pair in (
    (np.sum, np.add),
    (np.prod, np.multiply),
    (np.min, np.minimum),
    (np.max, np.maximum),
    (np.any, np.logical_or),
    (np.all, np.logical_and),
):
    _summary(*_pair)


@form(np.real)
def real(e: Evaluator, z: Value, /) -> Value:
    return _part(e, z, ops.REAL) if numeric_type(e.b, z, "`real`") is C64 else z


@form(np.imag)
def imag(e: Evaluator, z: Value, /) -> Value:
    found = numeric_type(e.b, z, "`imag`")
    return _part(e, z, ops.IMAG) if found is C64 else convert(e.b, 0, found)


def _part(e: Evaluator, z: Value, primitive: Primitive) -> Value:
    return apply(e.b, primitive, z) if isinstance(z, ir.Var) else float(primitive.host(z))


@form(np.conjugate)
def _conjugate(e: Evaluator, z: Value, /) -> Value:
    return apply(e.b, PRIMITIVES[complexes.conjugate] if type_of(z) is C64 else intrinsics.SAME, z)


@form(complex, np.complex64)
def _complex(e: Evaluator, real: Value = 0, imag: Value = None) -> Value:
    if imag is None:
        return convert(e.b, real, C64)
    if is_literal(real) and is_literal(imag):
        return complex(real, imag)
    if C64 in (type_of(real), type_of(imag)):
        return add(e.b, real, apply(e.b, ops.MULTIPLY, imag, 1j))
    return apply(e.b, ops.COMPLEX, real, imag)


@form(cmath.log)
def _log(e: Evaluator, z: Value, base: Value = None, /) -> Value:
    logarithm = apply(e.b, PRIMITIVES[cmath.log], z)
    return logarithm if base is None else apply(e.b, ops.DIVIDE, logarithm, _log(e, base))


@form(Rng)
def _rng(e: Evaluator, seed: Value, stream: Value = 0) -> Value:
    b, words = e.b, []
    for value in (seed, stream):
        if type_of(value) in LONGS and isinstance(value, ir.Var):
            value = convert(b, apply(b, ops.BIT_AND, value, U32_MAX), U32)
        if type_of(value) is not U32:
            value = as_int(b, value, "a seed or a stream")
            value = (
                e.call(bitcast, [value, u32], {})
                if isinstance(value, ir.Var)
                else u32(value % 2**32)
            )
        words.append(value)
    state = own_array(b, U32, (4,), "rng")
    e.call(rng.seed_state, [state, *words], {})
    return assemble(Rng, [state])
