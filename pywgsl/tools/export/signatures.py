"""What an exported kernel takes and gives: for the runtime's checks, and for TypeScript."""

from __future__ import annotations

import inspect
import itertools
from collections.abc import Container, Iterator
from typing import Any, NamedTuple, cast

import numpy as np

from ...backends.js import text as js
from ...backends.js.numbers import LONGS, constant
from ...backends.js.text import Code, call, literal
from ...frontend.arguments import Argument, ConstArgument, Signature, TupleArgument
from ...frontend.values import Hole, HostArray, Value, field_names, parts_of, type_of
from ...jit.kernel import Kernel
from ...jit.program import Compiled
from ...language.datatypes import BOOL, C64, I32, ArrayType, RecordType, StructType, Type
from ...language.elements import dtype_of, element_named_by


class Described(NamedTuple):
    code: Any
    typescript: str


def stored_as(element: Any) -> tuple[str, tuple[int, ...]]:
    """The dtype of an array in JavaScript, and the axes that its elements add."""
    if isinstance(element, StructType):
        return str(element), ()
    return dtype_of(element.scalar).name, element.shape


def array_type(dtype: str) -> str:
    return f"GpuArray<{literal(dtype)}>"


def _number_type(type: Type) -> str:
    if type.shape:
        return js.listed([_number_type(type.part)] * type.shape[0]).text
    names = {BOOL: "boolean", C64: "Complex"} | dict.fromkeys(LONGS, "bigint")
    return names.get(type.scalar, "number")


def _plain(value: Any) -> Any:
    """As JSON has it. Anything else raises TypeError."""
    if value is None or isinstance(value, (str, int, float, complex)):
        return value
    if type_of(value) or isinstance(value, np.generic):
        return np.asarray(value).tolist()
    if element := element_named_by(value):
        return stored_as(element)[0]
    if (parts := parts_of(value)) is None:
        raise TypeError(f"JavaScript has nothing like {value!r}")
    items = list(map(_plain, parts.values()))
    return dict(zip(names, items, strict=True)) if (names := field_names(type(value))) else items


def _joined(cls: type, items: list[str]) -> str:
    names = field_names(cls)
    if not names:
        return js.listed(items).text
    return f"{{ {', '.join(f'{js.key(x)}: {y}' for x, y in zip(names, items, strict=True))} }}"


def _kind(argument: Argument) -> Described:
    if isinstance(argument, ConstArgument):
        try:
            code = literal(_plain(argument.value))
        except TypeError:
            code = Code("undefined")
        is_type = not any(x in code.text for x in ("NaN", "Infinity")) or code.text[0] == '"'
        return Described({"constant": code}, code.text if is_type else "unknown")
    if isinstance(argument, TupleArgument):
        items, names = list(map(_kind, argument.items)), field_names(argument.cls)
        fields: dict[str, Any] = {"items": [x.code for x in items]}
        fields |= {"fields": list(names)} if names else {}
        return Described(fields, _joined(argument.cls, [x.typescript for x in items]))
    if isinstance(argument, ArrayType):
        dtype, inner = stored_as(argument.element)
        fields = {"dtype": dtype, "rank": argument.rank} | ({"inner": inner} if inner else {})
        return Described(fields, array_type(dtype))
    assert isinstance(argument, Type)
    fields = {"type": str(argument.scalar)} | ({"shape": argument.shape} if argument.shape else {})
    return Described(fields, _number_type(argument) + " | number" * argument.paired)


def _spread(kernel: Kernel, signature: Signature) -> Iterator[tuple[str, Any, Argument]]:
    """Each of `*args` is a parameter of its own, named as in the function that the kernel wraps."""
    interface = kernel._interface
    for (name, parameter), argument in zip(interface.parameters, signature.arguments, strict=True):
        declared = interface.signature.parameters.get(name)
        if declared and declared.kind is declared.VAR_POSITIONAL:
            items = cast(TupleArgument, argument).items
            labels = list(inspect.signature(kernel).parameters)
            is_wrapper = len(labels) == len(items) and len(interface.parameters) == 1
            for k, item in enumerate(items):
                yield labels[k] if is_wrapper else f"{name}_{k}", None, item
        else:
            yield name, parameter, argument


def parameters(kernel: Kernel, signature: Signature, hidden: Container[str]) -> Described:
    """`hidden` are the fixed ones that no caller passes."""
    found, namer, interface = [], js.namer(), kernel._interface
    for name, parameter, argument in _spread(kernel, signature):
        if name in hidden:
            continue
        kind, typescript = _kind(argument)
        if argument is I32 and isinstance(narrow := getattr(parameter, "type", None), Type):
            kind |= {"type": str(narrow)}
        declared = interface.signature.parameters.get(name)
        if declared and declared.default is not inspect.Parameter.empty:
            default = _kind(ConstArgument(declared.default, None)).code["constant"]
            if argument in LONGS and isinstance(declared.default, (int, np.integer)):
                default = literal(int(declared.default), True)
            kind |= {"default": default}
            fits = default == kind["constant"] if "constant" in kind else default.text != "null"
        else:
            fits = False
        found.append(({"name": name} | kind, namer.claim(name), typescript, fits))
    required = max((k + 1 for k, (*_, fits) in enumerate(found) if not fits), default=0)
    listed = (
        f"{name}{'?' * (k >= required)}: {typescript}{' | undefined' * (fits and k < required)}"
        for k, (_, name, typescript, fits) in enumerate(found)
    )
    return Described([each[0] for each in found], ", ".join(listed))


def result(compiled: Compiled) -> Described:
    """The code makes the caller's result from what the host code returns."""
    is_several = isinstance(compiled.program.host.result, RecordType)
    names = (Code(f"values[{k}]" if is_several else "value") for k in itertools.count())
    code, typescript = _result(compiled.template, zip(names, compiled.result_types, strict=False))
    if compiled.template is None:
        return Described(Code("() => {}"), "void")
    body = f"({code})" if str(code).startswith("{") else code
    return Described(Code(f"({'values' if is_several else 'value'}, array) => {body}"), typescript)


def _result(template: Value, values: Iterator[tuple[Code, Type]]) -> Described:
    if isinstance(template, (HostArray, Hole)):
        code, type = next(values)
        if isinstance(type, ArrayType):
            dtype, inner = stored_as(type.element)
            made = call("array", code, literal(dtype), *[literal(inner)] * bool(inner))
            return Described(made, array_type(dtype))
        return Described(call("py.int", code) if type is I32 else code, _number_type(type))
    if known := type_of(template):
        return Described(constant(template, known), _number_type(known))
    if parts := parts_of(template):
        items = [_result(each, values) for each in parts.values()]
        codes, types = ([str(each[k]) for each in items] for k in range(2))
        return Described(
            Code(_joined(template.__class__, codes)), _joined(template.__class__, types)
        )
    return Described(code := literal(_plain(template)), code.text)
