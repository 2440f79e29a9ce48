"""Applies primitives and Python's operators: types the operands, then folds or emits."""

from __future__ import annotations

import ast
import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .. import ir
from ..language import intrinsics
from ..language import operators as ops
from ..language.datatypes import BOOL, C64, F32, I32, U32, U64, Type
from ..language.primitive import INTEGERS, LONGS, PRIMITIVES, Primitive
from ..language.vectors import CLASSES
from .builder import Builder
from .classes import Kind
from .conversions import (
    as_int,
    common_type,
    constant,
    convert,
    numeric_type,
    operand,
    static_value,
    truth,
)
from .values import Value, a_type, is_literal, type_of

MAX_LITERAL_BITS = 4096
_NAMED = {str(each): each for each in CLASSES}
_SCALES = (ops.ADD, ops.SUBTRACT, ops.MULTIPLY, ops.DIVIDE)
_DIVIDES = (ops.FLOOR_DIV, ops.FLOOR_MOD)
_SHIFTS = (ops.SHIFT_LEFT, ops.SHIFT_RIGHT)
_CHOOSES = (intrinsics.MIN, intrinsics.MAX, intrinsics.SELECT)
_KEEPS = (*ops.PRECISE, ops.NEGATE, intrinsics.ABS, ops.FLOAT_FLOOR_DIV, ops.FLOAT_MOD, ops.POWER)
"""In Python, these give an int for ints."""
_RESULT_NAMES = {"+": "sum", "-": "difference", "*": "product", "/": "ratio", "//": "quotient"}
_RESULT_NAMES |= {"%": "remainder", "**": "power"}

BINARY: dict[type, Primitive] = {
    ast.Add: ops.ADD,
    ast.Sub: ops.SUBTRACT,
    ast.Mult: ops.MULTIPLY,
    ast.Div: ops.DIVIDE,
    ast.FloorDiv: ops.FLOAT_FLOOR_DIV,
    ast.Mod: ops.FLOAT_MOD,
    ast.Pow: ops.POWER,
    ast.MatMult: ops.PRODUCT,
    ast.BitAnd: ops.BIT_AND,
    ast.BitOr: ops.BIT_OR,
    ast.BitXor: ops.BIT_XOR,
    ast.LShift: ops.SHIFT_LEFT,
    ast.RShift: ops.SHIFT_RIGHT,
}


def apply(b: Builder, primitive: Primitive, *args: Value) -> Value:
    """Type `args` by the primitive's signature, and compute it now or at run time."""
    what = f"`{primitive.name}`"
    if len(args) != len(primitive.parameters):
        wanted = len(primitive.parameters)
        raise b.error(f"{what} takes {wanted} argument{'s' * (wanted != 1)}, not {len(args)}")
    if primitive is ops.POWER:
        return _power(b, *args)
    if primitive is ops.PRODUCT:
        return _product(b, *args)
    if (
        primitive.parameters[0] == "T"
        and primitive.result == "bool"
        and _is_by_component(primitive, args)
    ):
        return _mask(b, primitive, args)
    if primitive in ops.MIXED and (exact := _compared_exactly(b, primitive, *args)):
        return exact
    generic = [arg for arg, kind in zip(args, primitive.parameters, strict=True) if kind == "T"]
    common = common_type(b, generic, what) if generic else F32
    if primitive in _SHIFTS and not common.shape:
        count = numeric_type(b, args[1], what)
        common = (
            count if count in LONGS and is_literal(args[0]) else common.scalar.shaped(count.shape)
        )
    if primitive.on_integers and common.scalar not in (F32, C64):
        primitive = primitive.on_integers
    if common in primitive.instead:
        primitive = primitive.instead[common]
    elif common is C64 and primitive in ops.SCALINGS:
        if primitive is ops.MULTIPLY and type_of(args[0]) is not C64:
            args = args[::-1]
        primitive = primitive if type_of(args[1]) is C64 else ops.SCALINGS[primitive]
    if "T" not in primitive.parameters:
        return _apply(b, primitive, args, F32)
    return _apply(b, primitive, args, promoted(b, primitive, common))


def _is_by_component(primitive: Primitive, args: Sequence[Value]) -> bool:
    """Of a test. `==` on vectors is one bool."""
    return primitive not in (ops.EQUAL, ops.NOT_EQUAL) and any(map(shape_of, args))


def shape_of(value: Value) -> tuple[int, ...]:
    return (type_of(value) or F32).shape


def _mask(b: Builder, primitive: Primitive, args: Sequence[Value]) -> Value:
    return each_component(b, functools.partial(apply, b, primitive), args, f"`{primitive.name}`")


def each_component(
    b: Builder, function: Callable[..., Value], args: Sequence[Value], what: str
) -> Value:
    """A function of scalars, on each component. A scalar argument serves them all."""
    shapes = dict.fromkeys(numeric_type(b, arg, what).shape for arg in args if shape_of(arg))
    if len(shapes) > 1:
        raise b.error(f"{what} cannot combine the shapes {' and '.join(map(str, shapes))}")
    if not shapes:
        return function(*args)
    rows = (
        [component(b, arg, k) if shape_of(arg) else arg for arg in args]
        for k in range(next(iter(shapes))[0])
    )
    return stacked(b, [each_component(b, function, row, what) for row in rows], what)


def stacked(b: Builder, items: Sequence[Value], what: str) -> Value:
    """A vector of some numbers, or a matrix of some rows."""
    part = common_type(b, items, what) if items else F32
    whole = part.scalar.shaped((len(items), *part.shape))
    if whole not in CLASSES or any(shape_of(each) != part.shape for each in items):
        raise b.error(
            f"{what} would give {len(items)} of {part}, for which kernels have no type",
            "A vector has 2 to 4 components of 32 bits, and a matrix 2 to 4 rows of f32.",
        )
    return construct(b, whole, items)


def _compared_exactly(b: Builder, primitive: Primitive, left: Value, right: Value) -> Value:
    """A run-time integer against a float, or None. An f32 could not hold every such integer."""
    if type_of(left) is F32:
        primitive, left, right = ops.SWAPPED[primitive], right, left
    if isinstance(left, ir.Var) and left.type in INTEGERS + LONGS and type_of(right) is F32:
        if isinstance(right, ir.Var) or 2**24 <= abs(right) < math.inf:
            return _apply(b, ops.MIXED[primitive], [left, right], left.type)
    return None


def promoted(b: Builder, primitive: Primitive, common: Type) -> Type:
    if common.scalar in primitive.over:
        return common
    ladder = (I32, F32) if common.scalar is BOOL else () if common is C64 else (F32,)
    if common in LONGS and I32 in primitive.over:  # as a float it would lose bits
        ladder = ()
    for scalar in ladder:
        if scalar in primitive.over:
            return scalar.shaped(common.shape)
    if common.paired:
        hint = "Take its `.real` or its `abs(...)`." if common is C64 else "Convert it to 32 bits."
        raise b.error(f"`{primitive.name}` does not work on {a_type(common)}", hint)
    raise b.error(
        f"`{primitive.name}` works on integers, not on {a_type(common)}",
        "Convert the value with `int(...)`, or take its bits with `bitcast(x, u32)`.",
    )


def _apply(b: Builder, primitive: Primitive, args: Sequence[Value], common: Type) -> Value:
    what, rank = f"`{primitive.name}`", len(common.shape)
    kinds = primitive.parameters
    if "T" in kinds and (rank not in primitive.ranks or (rank and primitive.body)):
        if not rank or primitive.result != "T" or 0 not in primitive.ranks:
            hint = "Apply it to the components, as in `v.x`." if 0 in primitive.ranks else ""
            raise b.error(f"{what} does not work on {a_type(common)}", hint)
        if not _scales_matrix(primitive, args):
            return _by_component(b, primitive, args, common)
    result = _NAMED.get(primitive.result) or (common if primitive.result == "T" else common.scalar)
    if primitive is intrinsics.TRANSPOSE:
        result = F32.shaped(common.shape[::-1])
    if primitive is PRIMITIVES[intrinsics.determinant] and len(set(common.shape)) > 1:
        raise b.error(f"{what} takes a square matrix, not {a_type(common)}")
    if primitive is intrinsics.DOT and common.scalar == I32:
        # Term by term, so that each step is checked for overflow.
        products = _apply(b, ops.MULTIPLY, args, common)
        terms = (component(b, products, k) for k in range(common.shape[0]))
        return functools.reduce(functools.partial(add, b), terms)
    if primitive in _DIVIDES and not isinstance(args[1], ir.Var) and args[1] == 0:
        raise b.error("this divides an integer by zero")
    if all(map(is_literal, args)) and not primitive.collective and set(kinds) <= {"T", "I"}:
        return _fold_literals(b, primitive, args, common, result)

    operands = [_argument(b, primitive, *each, common) for each in zip(args, kinds, strict=True)]
    known = [each.value if isinstance(each, ir.Const) else None for each in operands]
    if primitive.objection and (objection := primitive.objection(*known)):
        raise b.error(f"{what} cannot work here: {objection}")
    if primitive.collective:
        b.need_workgroup(what)
    elif all(each is not None for each in known):
        folded = _evaluate(b, primitive, known, result)
        if result is BOOL and any(isinstance(arg, np.generic) for arg in args):
            return np.bool_(folded)
        return static_value(constant(b, folded, result).value, result)
    if (simpler := _identity(b, primitive, operands, result)) is not None:
        return simpler
    fallback = primitive.name + "_value" if primitive.name.isidentifier() else "value"
    name = "test" if result == BOOL else _RESULT_NAMES.get(primitive.name, fallback)
    if primitive is ops.NOT:
        return b.classes.note(b.bind(ir.Op(primitive, operands, result), name), "Python's")
    rule = "one of" if primitive in _CHOOSES else "widest" if primitive in _KEEPS else "its own"
    sources = args[:2] if primitive is intrinsics.SELECT else args
    return b.classes.note(b.bind(ir.Op(primitive, operands, result), name), rule, sources)


def _scales_matrix(primitive: Primitive, args: Sequence[Value]) -> bool:
    """Whether WGSL's own operator does to these matrices what NumPy's does."""
    matrices = sum(len((type_of(arg) or F32).shape) == 2 for arg in args)
    sums = primitive in (ops.ADD, ops.SUBTRACT) and matrices == 2
    return sums or (primitive is ops.MULTIPLY and matrices == 1)


def _argument(b: Builder, primitive: Primitive, value: Value, kind: str, common: Type) -> ir.Expr:
    what = f"an argument of `{primitive.name}`"
    if kind == "T":
        stays_scalar = primitive in _SCALES and not (type_of(value) or F32).shape
        return operand(b, value, common.scalar if stays_scalar else common, what)
    if kind == "bool":
        return operand(b, truth(b, value), BOOL)
    if kind == "i32":
        return operand(b, as_int(b, value, what), I32)
    if kind not in ("I", "word"):
        return operand(b, value, _NAMED[kind], what)
    if not isinstance(value, ir.Var):
        number = as_int(b, value, what)
        if kind == "I" and not 0 <= number < (bits := common.scalar.bits):
            raise b.error(f"a {bits}-bit integer cannot be shifted by {number}")
        return constant(b, number + 2**32 if number < 0 else number, U32)
    if value.type == U32:
        return value
    return b.bind(ir.Bitcast(as_int(b, value, what), U32), value.name)


def _evaluate(b: Builder, primitive: Primitive, args: Sequence[Any], result: Type) -> Any:
    try:
        return primitive.evaluate(args, result)
    except TypeError:  # NumPy takes an int of more than 64 bits for an object
        raise b.error(f"this integer is too large for `{primitive.name}`") from None
    except (ArithmeticError, ValueError) as error:
        raise b.error(f"`{primitive.name}` fails here: {error}") from None


def _fold_literals(
    b: Builder, primitive: Primitive, args: Sequence[Any], common: Type, result: Type
) -> Value:
    """Literals are computed as Python computes them, and stay literals."""
    if "I" in primitive.parameters:
        as_int(b, args[1], "a shift count")
    widths = [arg.bit_length() for arg in args if isinstance(arg, int)]
    shift = args[1] if primitive is ops.SHIFT_LEFT else 0
    if max(widths, default=0) + shift > MAX_LITERAL_BITS:
        raise b.error(f"this number has more than {MAX_LITERAL_BITS} bits")
    if primitive in (intrinsics.MIN, intrinsics.MAX):
        return primitive.host(*args)
    if common == F32 and primitive.result != "bool" and max(widths, default=0) < 1024:
        args = [float(arg) for arg in args]
    elif common == I32:
        args = [int(arg) for arg in args]
    return _evaluate(b, primitive, args, result)


def _identity(b: Builder, primitive: Primitive, args: list[ir.Expr], result: Type) -> Value:
    """A cheaper value for an operation with a special operand, or None."""
    if primitive is intrinsics.SAME or (primitive is intrinsics.ABS and result.scalar is U32):
        return args[0]
    if len(args) != 2 or result is C64:
        return None
    left, right = args
    if primitive is ops.DIVIDE and isinstance(right, ir.Const):
        divisor = np.asarray(right.value, np.float32)
        if not divisor.all():
            # Some drivers turn a division by a literal zero into zero.
            with np.errstate(all="ignore"):
                return apply(b, ops.MULTIPLY, left, CLASSES[right.type](1 / divisor))
    if result.shape:
        return None
    known = [
        each.value if isinstance(each, ir.Const) and not each.type.shape else None for each in args
    ]
    if primitive is ops.MULTIPLY and 1 in known:
        return right if known[0] == 1 else left
    if primitive in (ops.DIVIDE, ops.FLOOR_DIV) and known[1] == 1:
        return left
    if result != F32:
        if primitive is ops.MULTIPLY and 0 in known:
            return static_value(0, result)
        if primitive in (ops.ADD, ops.BIT_OR, ops.BIT_XOR) and 0 in known:
            return right if known[0] == 0 else left
        if primitive in (ops.SUBTRACT, *_SHIFTS) and known[1] == 0:
            return left
    return None


def _by_component(b: Builder, primitive: Primitive, args: Sequence[Value], common: Type) -> Value:
    parts = []
    for position in range(common.shape[0]):
        picked = [
            component(b, arg, position) if numeric_type(b, arg, "this").shape else arg
            for arg in args
        ]
        parts.append(_apply(b, primitive, picked, common.part))
    return construct(b, common, parts)


def component(b: Builder, value: Value, position: Value) -> Value:
    """A vector's component, or a matrix's row. `position` is already in range."""
    whole = numeric_type(b, value, "indexing")
    part = whole.part
    if isinstance(position, ir.Var) or (part.shape and isinstance(value, ir.Var)):
        return b.bind(ir.Component(operand(b, value, whole), operand(b, position, I32)))
    if isinstance(value, ir.Var):
        return swizzle(b, value, [position])
    return static_value(value[position], part)


def swizzle(b: Builder, vector: ir.Var, positions: Sequence[int]) -> ir.Var:
    letters = "".join("xyzw"[position] for position in positions)
    return b.bind(ir.Member(vector, *positions), f"{vector.name}_{letters}")


def construct(b: Builder, target: Type, args: Sequence[Value]) -> Value:
    """Call a vector or matrix class. Its arguments are converted, and flattened in order."""
    what, total = f"`{target}()`", math.prod(target.shape)
    parts = list(args)
    while any(isinstance(part, (tuple, list)) for part in parts):
        parts = [x for part in parts for x in (part if isinstance(part, (tuple, list)) else [part])]
    shapes = [numeric_type(b, part, what).shape for part in parts]
    if not parts or shapes in ([()], [target.shape]):
        return convert(b, parts[0] if parts else 0, target)
    if (count := sum(map(math.prod, shapes))) != total or any(len(shape) > 1 for shape in shapes):
        raise b.error(f"{what} takes 1 or {total} components, not {count}")
    if len(target.shape) == 2 and set(shapes) not in ({()}, {target.shape[1:]}):
        raise b.error(f"{what} takes either its rows or all of its numbers")
    types = [target.scalar.shaped(shape) for shape in shapes]
    parts = [convert(b, part, each) for part, each in zip(parts, types, strict=True)]
    if not any(isinstance(part, ir.Var) for part in parts):
        return CLASSES[target](*parts)
    operands = [operand(b, part, each) for part, each in zip(parts, types, strict=True)]
    return b.bind(ir.Construct(operands, target))


def _power(b: Builder, base: Value, exponent: Value) -> Value:
    base_type, exponent_type = (numeric_type(b, each, "`**`") for each in (base, exponent))
    if C64 in (base_type, exponent_type):
        if type(exponent) is int and 0 <= exponent <= 16 and isinstance(base, ir.Var):
            return _repeated_product(b, base, exponent)
        return _apply(b, ops.POWER, [base, exponent], common_type(b, [base, exponent], "`**`"))
    if exponent_type in LONGS and base_type.scalar is not F32:
        base = convert(b, base, base_type := common_type(b, [base, exponent], "`**`"))
    whole = F32 not in (base_type.scalar, exponent_type.scalar)
    known = not isinstance(exponent, ir.Var) and not exponent_type.shape
    if whole and known and exponent < 0:
        base, whole = (
            float(base) if is_literal(base) else convert(b, base, F32.shaped(base_type.shape)),
            False,
        )
    if whole and is_literal(base) and known:
        if abs(base) > 1 and int(base).bit_length() * int(exponent) > 2 * MAX_LITERAL_BITS:
            raise b.error(f"this number has more than {MAX_LITERAL_BITS} bits")
        return int(base) ** int(exponent)
    common = (base_type.scalar if whole else F32).shaped(base_type.shape or exponent_type.shape)
    common = I32 if common == BOOL else common
    if known and isinstance(base, ir.Var):
        base = convert(b, base, common)
        if exponent == 0.5:
            return apply(b, PRIMITIVES[math.sqrt], base)
        if abs(exponent) <= 16 and exponent == int(exponent):
            product = _repeated_product(b, base, abs(int(exponent)))
            return apply(b, ops.DIVIDE, 1.0, product) if exponent < 0 else product
    if not whole:
        common = F32.shaped(
            common_type(b, [convert(b, base, F32.shaped(base_type.shape)), exponent], "`**`").shape,
        )
    return _apply(b, ops.INTEGER_POWER if whole else ops.POWER, [base, exponent], common)


def _repeated_product(b: Builder, base: ir.Var, count: int) -> Value:
    if count <= 1:
        return base if count else convert(b, 1, base.type)
    if count % 2:
        return apply(b, ops.MULTIPLY, _repeated_product(b, base, count - 1), base)
    half = _repeated_product(b, base, count // 2)
    return apply(b, ops.MULTIPLY, half, half)


def _product(b: Builder, left: Value, right: Value) -> Value:
    first, second = (numeric_type(b, each, "`@`") for each in (left, right))
    if not first.shape or first.shape[-1:] != second.shape[:1]:
        raise b.error(f"`@` cannot multiply {a_type(first)} by {a_type(second)}")
    shape = first.shape[:-1] + second.shape[1:]
    if not shape:
        return apply(b, intrinsics.DOT, left, right)
    if not isinstance(left, ir.Var) and not isinstance(right, ir.Var):
        return CLASSES[F32.shaped(shape)](np.asarray(left) @ np.asarray(right))
    args = [
        operand(b, right, F32.shaped(second.shape)),
        operand(b, left, F32.shaped(first.shape)),
    ]
    return b.bind(ir.Op(ops.PRODUCT, args, F32.shaped(shape)), "product")


def negate(b: Builder, value: Value) -> Value:
    if numeric_type(b, value, "`-`").scalar in (U32, U64):
        return apply(b, ops.SUBTRACT, 0, value)
    return apply(b, ops.NEGATE, value)


def invert(b: Builder, value: Value) -> Value:
    """`~`. It is `not` for NumPy's bool, such as an element or a comparison of elements."""
    if shape_of(value) and numeric_type(b, value, "`~`").scalar is BOOL:
        return each_component(b, functools.partial(logical_not, b), [value], "`~`")
    if type_of(value) not in (BOOL, I32):
        return apply(b, ops.INVERT, value)
    logical = type_of(value) is BOOL and b.classes.of(value) != {Kind(0, False)}
    if isinstance(value, ir.Var) and not (b.span and b.span.code.in_library):
        error = b.error(
            "`~` means `not` for NumPy's bool and `-1 - x` for Python's, and this may be either",
            "Write `not x` for the one, or `~int(x)` for the other.",
        )
        b.classes.rely(value, lambda kind: (kind == Kind(0, True)) == logical, error)
    if not logical:
        return apply(b, ops.INVERT, value)
    result = logical_not(b, value)
    return b.classes.note(result, "NumPy's") if isinstance(result, ir.Var) else np.bool_(result)


def logical_not(b: Builder, value: Value) -> Value:
    return apply(b, ops.NOT, truth(b, value))


def add(b: Builder, left: Value, right: Value) -> Value:
    return apply(b, ops.ADD, left, right)


def subtract(b: Builder, left: Value, right: Value) -> Value:
    return apply(b, ops.SUBTRACT, left, right)


def multiply(b: Builder, *factors: Value) -> Value:
    """The product of some integers; 1 if there are none."""
    if any(type(factor) is int and factor == 0 for factor in factors):
        return 0
    product: Value = 1
    for factor in factors:
        product = apply(b, ops.MULTIPLY, product, factor)
    return product


def unravel(b: Builder, flat: Value, extents: Sequence[Value]) -> tuple[Value, ...]:
    """The point that comes `flat`-th in a grid, last axis fastest."""
    point: list[Value] = []
    for extent in reversed(extents[1:]):
        if not isinstance(extent, ir.Var) and extent <= 1:
            point.insert(0, 0)
            continue
        if isinstance(flat, int) and isinstance(extent, int):
            point.insert(0, flat % extent)
            flat //= extent
            continue
        args = [operand(b, flat, I32), operand(b, extent, I32)]
        point.insert(0, b.bind(ir.Op(ops.REMAINDER, args, I32)))
        flat = b.bind(ir.Op(ops.QUOTIENT, args, I32), "rest")
    return (flat, *point) if extents else ()
