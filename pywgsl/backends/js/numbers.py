"""The primitives in JavaScript, with the meaning that `backends.python` gives them on the host.

`runtime/python.js` says how numbers are held. What is not listed here comes from the language's
own library.
"""

from __future__ import annotations

import string
from collections.abc import Sequence
from typing import Any

from ... import ir
from ...language import intrinsics
from ...language import operators as ops
from ...language.datatypes import BOOL, C64, F32, I32, I64, U32, U64, Type
from ...language.primitive import Primitive
from ..python.numbers import held
from . import text as js
from .text import Code, call, infix, literal

SAFE = 2**53 - 1
TYPED_ARRAYS = {F32: "Float32Array", I32: "Int32Array", U32: "Uint32Array", C64: "Float32Array"}
TYPED_ARRAYS |= {I64: "BigInt64Array", U64: "BigUint64Array"}
LONGS = I64, U64

_MATH = (
    "exp log log2 log10 log1p expm1 sqrt sin cos tan asin acos atan floor ceil trunc abs sign hypot"
)
_FLOATS: dict[str, str] = {
    **{name: f"Math.{name}" for name in _MATH.split()},
    **{f"hyperbolic_{x}": f"Math.{x[:3]}h" for x in ("sine", "cosine", "tangent")},
    **{f"area_{x}": f"Math.a{x[:3]}h" for x in ("sine", "cosine", "tangent")},
    **{"fabs": "Math.abs", "angle": "Math.atan2", "plain_atan2": "Math.atan2", "round": "py.round"},
    **{"cube_root": "Math.cbrt", "nan_minimum": "Math.min", "nan_maximum": "Math.max"},
    **{"min": "py.min", "max": "py.max", "number_minimum": "py.min", "number_maximum": "py.max"},
    **{"is_nan": "Number.isNaN", "is_finite": "Number.isFinite", "sign_bit": "py.signBit"},
    **{"copy_sign": "py.copySign", "//": "py.floatFloorDiv", "%": "py.floatMod"},
    **{"**": "py.floatPower", "positive_power": "py.floatPower", "f32": "Math.fround"},
    "exp2": "(2 ** {0})",
    "degrees": "({0} * (180 / Math.PI))",
    "radians": "({0} * (Math.PI / 180))",
    "is_inf": "(Math.abs({0}) === Infinity)",
    "fmod": "({0} % {1})",
    "step": "({0} <= {1} ? 1 : 0)",
    "clamp": "Math.min(Math.max({0}, {1}), {2})",
    "scale_by_two": "({0} && {0} * 2 ** ({1} >> 1) * 2 ** ({1} - ({1} >> 1)))",
    "complex": "({{ real: {0}, imag: {1} }})",
}
"""By the primitive's name: a function, or an expression with a field for each operand."""

_INTEGERS = {
    **{"min": "py.min", "max": "py.max", "abs": "py.abs", "//": "py.floorDiv", "%": "py.mod"},
    **{"/": "py.floorDiv", "clamp": "py.min(py.max({0}, {1}), {2})"},
    "stretched": "({0} === 1 ? {1} : {0})",
    "clash": "({0} !== 1 && {1} !== 1 && {0} !== {1})",
    "len": "Math.max(-py.floorDiv({0} - {1}, {2}), 0)",
    "item": "({0} + {2} * {1})",
    "item_count": '({0} < 0 ? py.raise("ValueError", "a number of items is negative") : {0})',
}
_EXACT = {
    **{"<<": "py.shiftLeft", ">>": "py.shiftRight", "**": "py.power"},
    **{name: f"py.{name}" for name in ("gcd", "lcm", "isqrt")},
    **{x: f"(BigInt({{0}}) {x} BigInt({{1}}))" for x in "&|^"},
    "sign": "BigInt(Math.sign(Number({0})))",
    "count_one_bits": 'BigInt(py.binary({0}, {bits}).replaceAll("0", "").length)',
    "count_leading_zeros": 'BigInt((py.binary({0}, {bits}) + "1").indexOf("1"))',
    "count_trailing_zeros": 'BigInt({bits} - 1 - py.binary({0}, {bits}).lastIndexOf("1"))',
    "first_leading_bit": "BigInt(py.bitLength({0} < 0 ? -1 - {0} : {0}) - 1)",
    "first_trailing_bit": "BigInt(31 - Math.clz32({0} & -{0}))",
    "reverse_bits": "BigInt.as{wrap}N(32, "
    'BigInt("0b" + [...py.binary({0}, 32)].reverse().join("")))',
    "extract_bits": "BigInt.as{wrap}N(Math.max(Math.min({2}, 32 - {1}), 0), "
    "py.shiftRight({0}, {1}))",
    "insert_bits": "BigInt.as{wrap}N(32, BigInt({0}) ^ (BigInt.asUintN(Math.min({3}, 32), "
    "py.shiftRight({0}, {2}) ^ BigInt({1})) << BigInt({2})))",
}
"""These give bigints."""

_COMPLEX = {
    **{
        x: f"({{{{ real: {{0}}.real {x} {{1}}.real, imag: {{0}}.imag {x} {{1}}.imag }}}})"
        for x in "+-"
    },
    **{"real": "{0}.real", "imag": "{0}.imag", "modulus": "Math.hypot({0}.real, {0}.imag)"},
    "==": "({0}.real === {1}.real && {0}.imag === {1}.imag)",
    "!=": "({0}.real !== {1}.real || {0}.imag !== {1}.imag)",
}
WHOLES = {
    **{name: f"py.{name}" for name in ("dot", "cross", "transpose", "determinant")},
    **{"@": "py.matmul({1}, {0})", "length": "Math.hypot(...[{0}].flat())"},
    **{"==": "py.equal", "!=": "(!py.equal({0}, {1}))"},
    "unpack2x16float": "[{0} & 0xffff, {0} >>> 16].map(py.fromHalf)",
}
"""These do not work component by component."""
for _count, _bits in ((4, 8), (2, 16)):
    for _kind, _array, _least in (("u", "Uint", 0), ("s", "Int", -1)):
        _name, _most = f"pack{_count}x{_bits}{_kind}norm", 2 ** (_bits + _least) - 1
        _scaled = f"{{0}}.map((x) => Math.round(Math.min(Math.max(x, {_least}), 1) * {_most}))"
        WHOLES[_name] = f"py.bitcast({_scaled}, {_array}{_bits}Array, Uint32Array)[0]"
        _parts = f"py.bitcast([{{0}}], Uint32Array, {_array}{_bits}Array)"
        WHOLES[f"un{_name}"] = f"{_parts}.map((x) => Math.max(x / {_most}, -1))"

_COMPARISONS = {"<": "<", "<=": "<=", ">": ">", ">=": ">=", "==": "===", "!=": "!=="}
_LOGIC = {"&": "&&", "&&": "&&", "|": "||", "||": "||", "^": "!=="}


def constant(value: Any, type: Type) -> Code:
    value = held(value, type, True)
    if type is I32 and abs(value) > SAFE:
        return call("py.int", literal(value, True))
    return literal(value, type in LONGS)


def filled(pattern: str, args: Sequence[Code], **more: Any) -> Code:
    if "{" not in pattern:
        return call(pattern, *args)
    text = pattern.format(*(each.within(js.ATOM) for each in args), **more)
    is_bracketed = pattern[0] + pattern[-1] == "()" and pattern[1] != "{" * (pattern[2] == "{")
    return Code(text[1:-1], js.CHOICE) if is_bracketed else Code(text)


def _from_bigint(code: Code, result: Type) -> Code:
    return code if result is I64 else call("py.int" if result is I32 else f"py.{result}", code)


def scalar_operation(
    primitive: Primitive, args: Sequence[Code], types: Sequence[Type], result: Type, most: int
) -> Code | None:
    """`most` bounds the magnitude of the integers among the operands and the result."""
    name, own = primitive.name, types[0]
    if primitive is intrinsics.SELECT:
        return js.choice(args[2], args[1], args[0])
    if name == "+" and len(args) == 1:
        return args[0]
    if own is C64:
        if primitive is ops.NEGATE:
            return filled("({{ real: -{0}.real, imag: -{0}.imag }})", args)
        if primitive in ops.SCALINGS.values():
            pattern = f"({{{{ real: {{0}}.real {name} {{1}}, imag: {{0}}.imag {name} {{1}} }}}})"
            return filled(pattern, args)
        return filled(_COMPLEX[name], args) if name in _COMPLEX else None
    if name in _COMPARISONS:  # only the loose ones compare a bigint with a number
        return infix(
            args[0], name if own in LONGS and types[1] is F32 else _COMPARISONS[name], args[1]
        )
    if own is BOOL:
        return js.prefix("!", args[0]) if name == "not" else infix(args[0], _LOGIC[name], args[1])
    if primitive is ops.TO_I32 or primitive in ops.NARROWINGS.values():
        return call("py.fit", args[0], literal(name))
    if own is not F32:
        return _on_integers(primitive, args, own, result, most)
    if name in ("+", "-", "*", "/"):
        return infix(args[0], name, args[1]) if args[1:] else js.prefix(name, args[0])
    return filled(_FLOATS[name], args) if name in _FLOATS else None


def _on_integers(
    primitive: Primitive, args: Sequence[Code], own: Type, result: Type, most: int
) -> Code | None:
    name, is_long = primitive.name, own in LONGS
    code = None
    if name == "*" and own is U32:
        code = call("Math.imul", *args)
    elif name in ("+", "-", "*") or (name in "&|^" and (own is not I32 or most < 2**31)):
        code = infix(args[0], name, args[1]) if args[1:] else js.prefix(name, args[0])
    elif name == "~":
        code = js.prefix("~", args[0]) if own is not I32 else infix(literal(-1), "-", args[0])
    if code and own is I32:
        return call("py.int", code) if most > SAFE else code
    if code:
        return infix(code, ">>>", Code("0")) if own is U32 else _from_bigint(code, own)
    if name in ("min", "max", "abs") and not is_long:
        return call(f"Math.{name}", *args)
    if name in _INTEGERS:
        return filled(_INTEGERS[name], args)
    if name not in _EXACT:
        return None
    pattern = "py.unsignedPower" if name == "**" and own.scalar.kind == "u" else _EXACT[name]
    wrap = "Uint" if own.scalar.kind == "u" else "Int"
    return _from_bigint(filled(pattern, args, bits=own.scalar.bits, wrap=wrap), result)


def conversion(value: Code, source: Type, target: Type) -> Code:
    if source is target or (source is U32 and target in (I32, F32)):
        return value
    if target is BOOL:
        return infix(value, "!==", literal(0, source in LONGS))
    if source is BOOL:
        return call("BigInt" if target in LONGS else "Number", value)
    if target.scalar.kind == "u":
        return call("py.fit", value, literal(str(target)))
    return call({F32: "py.float", I32: "py.int", I64: "py.long"}[target.scalar], value)


def scalars_of(value: Code, type: Type) -> Code:
    """As a flat list."""
    if type is C64:
        return filled("[{0}.real, {0}.imag]", [value])
    return [js.listed([value]), value, Code(f"{value.within(js.ATOM)}.flat()")][len(type.shape)]


def from_scalars(scalars: Code, type: Type) -> Code:
    if type is C64:
        return Code(f"(([real, imag]) => ({{ real, imag }}))({scalars})")
    if len(type.shape) == 2:
        size = type.shape[1]
        rows = (f"[...all.slice({k * size}, {k * size + size})]" for k in range(type.shape[0]))
        return Code(f"((all) => {js.listed(rows)})({scalars})")
    return Code(f"[...{scalars}]" if type.shape else f"{scalars.within(js.ATOM)}[0]")


def bitcast(value: Code, source: Type, target: Type) -> Code:
    classes = (TYPED_ARRAYS[each.scalar] for each in (source, target))
    return from_scalars(call("py.bitcast", scalars_of(value, source), *classes), target)


def message(site: ir.Raise | ir.Print, args: Sequence[Code], single: bool = False) -> Code:
    """If `single`, floats show as few digits as tell them from other f32."""
    parts, values = list[str | Code](), iter(zip(args, site.args, strict=True))
    for text, field, spec, converted in string.Formatter().parse(site.template):
        parts.append(text)
        if field is None:
            continue
        code, expr = next(values)
        kind = {F32: "f32" if single else "float", BOOL: "bool", C64: "complex"}.get(
            expr.type, "int"
        )
        own = [literal(spec)] if spec and not converted else []
        parts.append(
            code if kind == "int" and not own else call("py.format", code, literal(kind), *own)
        )
    return js.template(parts)
