"""`export`: kernels as a package for JavaScript, which takes arrays of any shape."""

from __future__ import annotations

import inspect
import itertools
import json
import os
import re
import warnings
from collections.abc import Iterator, Mapping, Sequence
from importlib import resources
from pathlib import Path
from types import FunctionType
from typing import Any, NamedTuple

from ...analysis.views import Origin
from ...backends.js import runtime_source
from ...backends.js import text as js
from ...backends.js.text import Code, literal
from ...errors import CompileError
from ...frontend.arguments import Signature
from ...frontend.values import key_of
from ...ir.target import Target
from ...jit.inspection import Inspectable
from ...jit.kernel import Kernel
from ...jit.parameters import Optional
from ...jit.program import Compiled
from ...language.datatypes import ArrayType, StructType
from ...language.exports import is_exporting
from ...runtime.contexts import setting
from ...runtime.selection import is_checked
from . import signatures
from .copying import gather
from .files import replace_files
from .programs import Programs, Reach, argument_of
from .shaders import FORMULA, HEADER, Shaders, file_of
from .state import State

VERSION = 1
MAX_OPTIONAL = 4
WEIGHTS = "weights.safetensors"


class Overload(NamedTuple):
    kernel: Kernel
    signature: Signature
    compiled: Compiled
    doc: str


def write_package(folder: Path, named: Mapping[str, Any], optimize: bool) -> None:
    target = Target(tuned=optimize and not is_checked.get(), checked=is_checked.get())
    with setting(is_exporting, True):
        overloads = {name: list(_overloads(name, each)) for name, each in named.items()}
        files, needs = _files(folder, overloads, target)
    replace_files(folder, files, _earlier_files(folder))
    if needs:
        text = f"this export needs more than WebGPU's defaults: {', '.join(needs)}"
        warnings.warn(text, RuntimeWarning, stacklevel=3)


def _overloads(name: str, given: Any) -> Iterator[Overload]:
    """One for each kernel of a list, and for each way to leave out what is `X | None`."""
    if isinstance(given, (list, tuple)) and not given:
        raise ValueError(f"`{name}` is an empty list; it needs a kernel")
    for each in given if isinstance(given, (list, tuple)) else [given]:
        whole: Any = each
        if isinstance(each, FunctionType):
            if str(each.__module__).startswith("pywgsl.ops"):
                raise TypeError(
                    f"`{name}` is an operator; call it from a kernel whose annotations give the "
                    "types, or run `pywgsl export --ops`"
                )
            whole = Kernel(each, {})
        if not isinstance(whole, Inspectable):
            raise TypeError(
                f"`{name}` must be a kernel, not {type(each).__name__}; call an array function or "
                "an operator from a kernel whose annotations give the types"
            )
        try:
            kernel, values = whole._example_call()  # type: ignore[attr-defined]
        except CompileError as error:
            hint = re.sub(r"Write (`.*)\.wgsl`", r"Annotate it, or export \1`", error.hint)
            raise CompileError(error.cause, hint, error.locations) from None
        interface = kernel._interface
        optional = [
            x
            for x, y in interface.parameters
            if isinstance(y, Optional) and x not in interface.fixed
        ]
        if len(optional) > MAX_OPTIONAL:
            raise ValueError(
                f"`{name}` has over {MAX_OPTIONAL} optional parameters; `specialize` some"
            )
        for absent in itertools.product((False, True), repeat=len(optional)):
            left_out = set(itertools.compress(optional, absent))
            own = [
                None if x in left_out else y
                for (x, _), y in zip(interface.parameters, values, strict=True)
            ]
            signature, _ = interface.take(own)
            yield Overload(
                kernel, signature, kernel._compiled_for(signature), inspect.getdoc(each) or ""
            )


def _hidden(overloads: Sequence[Overload]) -> set[str]:
    """The parameters that `specialize` has fixed alike in all."""
    interfaces = [each.kernel._interface for each in overloads]
    hidden = {
        key
        for key, value in interfaces[0].fixed.items()
        if all(key in x.fixed and key_of(x.fixed[key]) == key_of(value) for x in interfaces)
    }
    return hidden


def _files(
    folder: Path, overloads: Mapping[str, list[Overload]], target: Target
) -> tuple[dict[str, bytes], list[str]]:
    reach = Reach()
    (copier,) = _overloads("gather", gather)
    for each in itertools.chain(*overloads.values()):
        reach.add(each.compiled)
    state, shaders = State(reach.captured()), Shaders(target, lambda *x: beside.library(*x))
    programs = Programs(reach, state, shaders, ["library", "copyView", "args", "result"])
    beside: Programs = Programs(reach, state, shaders, [*FORMULA, "copyView"])
    kernels, declared = {}, []
    for name, own in overloads.items():
        hidden, listed = _hidden(own), []
        for kernel, signature, compiled, doc in own:
            params = compiled.program.host.params
            given = [argument_of(x.type) for x in params[: len(params) - len(compiled.captured)]]
            taken = signatures.parameters(kernel, signature, hidden)
            result = signatures.result(compiled)
            code = Code(programs.program(compiled, given, True))
            listed.append({"code": code, "parameters": taken.code, "result": result.code})
            declared += js.documentation(doc)
            key = literal(name) if name in ("new", "__proto__") else js.key(name)
            declared.append(f"{key}({taken.typescript}): Promise<{result.typescript}>;")
        kernels[name] = listed
    apart = [Origin(frozenset([k])) for k in range(len(copier.compiled.program.host.params))]
    records, copying = _records(reach), beside.program(copier.compiled, apart, False)
    library = {
        "kernels": kernels,
        "state": state.listed(),
        **({"weights": file_of(WEIGHTS)} if state.arrays else {}),
        "records": {name: each.nbytes for name, each in records.items()},
        "gather": Code("copyView"),
        "features": sorted(shaders.features),
        "limits": shaders.limits,
    }
    imports = 'import * as py from "./runtime.js";'
    index = [
        "// The host code of kernels that pywgsl exported. index.d.ts describes how to call them.",
        imports,
        'import { copyView, shaders } from "./shaders.js";',
        *programs.lines(),
        "",
        f"const library = {literal(library)};",
        "",
        "export const load = (options) => py.open(library, options);",
    ]
    table = [*shaders.lines(), *beside.lines(), "", f"export const copyView = {copying};"]
    texts = {
        "index.js": js.module(index),
        "shaders.js": js.module([*HEADER, imports, "", *table]),
        "runtime.js": runtime_source(),
        "index.d.ts": _declarations(declared, state, records),
    }
    files = {name: text.encode() for name, text in texts.items()} | shaders.files
    files |= {WEIGHTS: state.safetensors()} if state.arrays else {}
    files["package.json"] = _manifest(folder, sorted(files))
    return files, [f"{x} {amount:,}" for x, amount in shaders.limits.items()] + sorted(
        shaders.features
    )


def _records(reach: Reach) -> dict[str, StructType]:
    """Those of which JavaScript may hold arrays."""
    found: dict[str, StructType] = {}
    for compiled in reach.programs:
        for type in (*(x.type for x in compiled.program.host.params), *compiled.result_types):
            if isinstance(type, ArrayType) and isinstance(element := type.element, StructType):
                if found.setdefault(str(element), element).dtype != element.dtype:
                    raise CompileError(f"two records are called `{element}`", "Rename one.")
    return found


def _declarations(kernels: list[str], state: State, records: Mapping[str, StructType]) -> str:
    arrays, dtypes = [], []
    for name, dtype, shape in state.listed():
        arrays += js.documentation(f"Its shape is {shape}.")
        arrays.append(f"readonly {js.key(name)}: {signatures.array_type(dtype)};")
    for name, record in records.items():
        fields = ", ".join(f"{key}: {x.type} at {x.offset}" for key, x in record.fields.items())
        dtypes += [
            *js.documentation(f"{record.nbytes} bytes: {fields}"),
            f"{js.key(name)}: Uint8Array;",
        ]
    lines = []
    for name, members in (("Kernels", kernels), ("State", arrays), ("Records", dtypes)):
        lines += ["", f"export interface {name} {{", *js.indented(members), "}"]
    fixed = resources.files("pywgsl.backends.js").joinpath("runtime/library.d.ts")
    return fixed.read_text(encoding="utf-8") + js.module(lines)


def _manifest(folder: Path, files: list[str]) -> bytes:
    name = re.sub(r"[^a-z0-9]+", "-", Path(os.path.abspath(folder)).name.lower()).strip("-")
    manifest = {
        "name": name or "kernels",
        "version": "0.0.0",
        "type": "module",
        "main": "./index.js",
        "types": "./index.d.ts",
        "pywgsl": {"version": VERSION, "files": files},
    }
    return (json.dumps(manifest, indent=2) + "\n").encode()


def _earlier_files(folder: Path) -> set[str]:
    """The files of the package that is in a folder, if one is."""
    try:
        listed = json.loads((folder / "package.json").read_bytes())["pywgsl"]["files"]
        return {"package.json", *(name for name in listed if Path(name).name == name)}
    except (OSError, ValueError, LookupError, TypeError):
        return set()
