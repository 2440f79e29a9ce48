"""Writes a whole shader: its header, bindings, helpers and entry point."""

from __future__ import annotations

import re
import textwrap
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from ... import ir
from ...analysis.barriers import orders_storage
from ...analysis.scopes import own_arrays
from ...errors import CompileError
from ...ir.target import Target
from ...language.datatypes import F16, RecordType
from ...runtime.shader import Binding, Uniform
from .expressions import ExpressionWriter
from .header import header, place_of, quoted_prologue, wrapped_comment
from .layout import INDENT, WIDTH, wrapped
from .names import Namer, comment, spelling
from .statements import BodyWriter, array_type, quoted

_LABELS = {
    "local_invocation_index": "local_id",
    "subgroup_invocation_id": "subgroup_lane",
    "subgroup_size": "subgroup_size",
}


@dataclass
class Module:
    """Everything that goes into one shader. The entry point's parameters are its uniforms."""

    main: ir.Entry
    memories: list[ir.Memory]
    """Storage comes in the order of its bindings, which count from 1."""
    limits: dict[str, int]
    """What it needs beyond WebGPU's defaults."""
    target: Target

    def __post_init__(self) -> None:
        self.blocks = {function: function.body for function in ir.functions(self.main)}
        self.helpers = list(self.blocks)[:-1]
        self.nodes = {function: ir.expressions(block) for function, block in self.blocks.items()}
        self.uses_subgroups = any(
            (isinstance(node, ir.Op) and node.primitive.collective == "subgroup")
            or (isinstance(node, ir.Var) and node.builtin.startswith("subgroup"))
            for nodes in self.nodes.values()
            for node in nodes
        )


class Written(NamedTuple):
    wgsl: str
    entry_points: list[str]
    bindings: list[Binding]
    tables: dict[str, bytes]
    """What each binding of constant tables has to hold."""


class _Shared:
    """What the entry points of one text have in common. What comes out the same is written once."""

    def __init__(self, modules: Sequence[Module]) -> None:
        self.alone = len(modules) == 1
        self.namer, self.declared = Namer(), dict[Any, str]()
        self.bindings: list[Binding] = []
        self.tables: dict[str, bytes] = {}
        self.struct_names: set[str] = set()
        self.written = {x.name for each in modules for x in each.memories if x.written}

    def next_binding(self) -> int:
        return self.bindings[-1].binding + 1 if self.bindings else 1


def write_modules(
    modules: Sequence[Module], head: Callable[[list[str]], list[str]] | None = None
) -> Written:
    """`head` gives the first comment for the entry points' names, if there are several or none."""
    shared = _Shared(modules)
    writers = [_Writer(module, shared) for module in modules]
    shared.namer.taken.update(*(each.builtins for each in writers))
    entry_points = [shared.namer.claim(module.main.name, ascii=True) for module in modules]
    sections = [
        x for writer, name in zip(writers, entry_points, strict=True) for x in writer.sections(name)
    ]
    top = head(entry_points) if head else writers[0].header()
    if any(each.target.standard and each.uses_subgroups for each in modules):
        top += ["enable subgroups;", ""]
    if any(memory.element is F16 for each in modules for memory in each.memories):
        top += ["enable f16;", ""]
    sections[: shared.alone] = [top + (sections[0] if shared.alone else [])]
    text = "\n\n".join("\n".join(lines) for lines in sections if lines) + "\n"
    return Written(text, entry_points, shared.bindings, shared.tables)


def _listed(head: str, items: list[str], tail: str, gap: str = "") -> list[str]:
    line = f"{head}{gap}{', '.join(items)}{gap}{tail}"
    return [line] if len(line) <= WIDTH else [head, *(f"{INDENT}{item}," for item in items), tail]


class _Writer:
    def __init__(self, module: Module, shared: _Shared) -> None:
        self.module, self.shared = module, shared
        self.names: dict[Any, str] = {}
        nodes = module.nodes
        # A name such as `length` is only taken from the author if the shader calls that built-in.
        self.builtins = {
            x.primitive.wgsl for each in nodes.values() for x in each if isinstance(x, ir.Op)
        }
        for helper in module.helpers:
            words = set(re.findall(r"\w+", helper.wgsl))
            self.builtins |= words - {param.name for param in helper.params}
        self.used = {
            function: dict.fromkeys(node.array.memory for node in ir.accesses([block]))
            for function, block in module.blocks.items()
        }
        self.in_function = own_arrays(module.blocks.values())
        self.inputs: dict[ir.Function, list[ir.Var]] = {}
        for function, found in nodes.items():
            passed = [
                x for node in found if isinstance(node, ir.Call) for x in self.inputs[node.function]
            ]
            wanted = {x for x in (*found, *passed) if isinstance(x, ir.Var) and x.builtin}
            self.inputs[function] = sorted(wanted, key=lambda var: var.builtin)
        self.expressions = ExpressionWriter(self.names, self.inputs)
        self.barriers = ["workgroupBarrier();"]
        if any(isinstance(node, ir.Barrier) for found in nodes.values() for node in found):
            self.barriers += ["storageBarrier();"] * orders_storage(module.main.body)

    def sections(self, name: str) -> list[list[str]]:
        namer, self.names[self.module.main] = self.shared.namer, name
        memories = self.memories(namer)
        struct, uniform = self.uniforms(namer)
        return [
            struct,
            uniform + memories,
            *self.structs(namer),
            *self.helpers(namer),
            self.entry(),
        ]

    def header(self) -> list[str]:
        module = self.module
        lines = header(module.main, module.main.settings, module.limits)
        return lines + quoted_prologue(module.main) if module.target.annotated else lines

    def uniforms(self, namer: Namer) -> tuple[list[str], list[str]]:
        """Their struct, and its binding."""
        shared, main, labels = self.shared, self.module.main, Namer()
        stem = "params" if shared.alone else f"{main.name}_params"
        name = self.names["params"] = namer.claim(stem)
        fields = tuple(
            Uniform(labels.claim(x.name), str(x.type), 4 * k) for k, x in enumerate(main.params)
        )
        self.names.update(
            (var, f"{name}.{each.name}") for var, each in zip(main.params, fields, strict=True)
        )
        if not fields:
            return [], []
        type, number = (
            namer.claim(stem.title().replace("_", "")),
            0 if shared.alone else shared.next_binding(),
        )
        is_immediate = shared.alone and 4 * len(fields) <= self.module.target.immediates
        shared.bindings.insert(
            0 if shared.alone else len(shared.bindings),
            Binding(number, name, "immediate" if is_immediate else "uniform", type, fields),
        )
        struct = _listed(f"struct {type} {{", [f"{x.name}: {x.type}" for x in fields], "}", " ")
        if is_immediate:
            return struct, [f"var<immediate> {name}: {type};"]
        return struct, [f"@group(0) @binding({number}) var<uniform> {name}: {type};"]

    def memories(self, namer: Namer) -> list[str]:
        shared, lines, seen = self.shared, [], Counter[Any]()
        for memory in (each for each in self.module.memories if each not in self.in_function):
            type, access = array_type(memory), "read_write" if memory.written else "read"
            data = b"" if memory.data is None else memory.data.tobytes()
            seen[kind := (memory.name, memory.space, type, access, data)] += 1
            if (key := (*kind, seen[kind])) in shared.declared:
                self.names[memory] = shared.declared[key]
                continue
            twin = not (shared.alone or memory.written) and memory.name in shared.written
            name = self.names[memory] = shared.declared[key] = namer.claim(
                memory.name + "_in" * twin
            )
            if memory.space == "storage":
                shared.bindings.append(Binding(number := shared.next_binding(), name, access, type))
                shared.tables |= {name: data} if data else {}
                lines.append(f"@group(0) @binding({number}) var<storage, {access}> {name}: {type};")
            elif memory.space == "workgroup":
                lines.append(f"var<workgroup> {name}: {type};")
            else:
                zero = self.expressions.zero(memory.element) if memory.scalar else f"{type}()"
                lines.append(f"var<private> {name} = {zero};")
        return sorted(lines, key=lambda line: line.startswith("var"))

    def structs(self, namer: Namer) -> list[list[str]]:
        written, sections = self.shared.declared, []

        def declare(struct: Any) -> None:
            if not isinstance(struct, RecordType):
                return
            labels, fields = Namer(), []
            for position, (label, type) in enumerate(struct.fields):
                declare(type)
                self.names[struct, position] = labels.claim(label)
                fields.append(f"{self.names[struct, position]}: {self.expressions.type(type)}")
            if not struct.is_array:
                if (key := (struct.name, *fields)) not in written:
                    written[key] = namer.claim(struct.name)
                    sections.append(_listed(f"struct {written[key]} {{", fields, "}", " "))
                self.names[struct] = written[key]
                self.shared.struct_names.add(written[key])

        for helper in self.module.helpers:
            for type in (*(param.type for param in helper.params), helper.result):
                declare(type)
        # A record that an earlier launch made is put together again, with no helper in sight.
        for nodes in self.module.nodes.values():
            for node in nodes:
                if isinstance(node, ir.Construct):
                    declare(node.type)
        return sections

    def helpers(self, namer: Namer) -> list[list[str]]:
        """Ways of calling a function that came out the same share one."""
        sections, written = [], self.shared.declared
        for helper in self.module.helpers:
            listed, tail, body = self.helper(helper)
            if (key := (helper.name, *listed, tail, *body)) not in written:
                written[key] = namer.claim(helper.name)
                head = _listed(f"fn {written[key]}(", listed, tail)
                sections.append([*wrapped_comment(helper.comment), *head, *body, "}"])
            self.names[helper] = written[key]
        return sections

    def scope(self, function: ir.Function) -> Namer:
        """A namer for a function's own names, which may only shadow what it does not use."""
        nodes = self.module.nodes[function]
        seen: list[Any] = [*self.used[function], "params"]
        seen += (node.function for node in nodes if isinstance(node, ir.Call))
        taken = {self.names[each] for each in seen if each in self.names}
        return Namer(self.builtins | self.shared.struct_names | taken)

    def body(self, function: ir.Function, namer: Namer) -> list[str]:
        block = self.module.blocks[function]
        arrays = self.in_function.intersection(self.used[function])
        options = self.barriers, self.module.target.annotated
        writer = BodyWriter(block, self.expressions, self.names, namer, arrays, *options)
        if function is self.module.main:
            writer.quotation(
                ir.Stmt().at(self.module.main.loop)
            )  # which the entry point's first lines show
        lines = writer.block(block)
        if function.result and not ir.ends_in_jump(block):
            # Never reached, but WGSL cannot tell.
            lines.append(f"return {self.expressions.zero(function.result)};")
        return [part for line in lines for part in wrapped(INDENT + line)]

    def helper(self, function: ir.Function) -> tuple[list[str], str, list[str]]:
        """Its parameters, what follows them, and its body."""
        names, namer = self.names, Namer() if function.wgsl else self.scope(function)
        params = [*function.params, *self.inputs[function]]
        names.update(
            (param, namer.claim(_LABELS.get(param.builtin, param.name))) for param in params
        )
        listed = [f"{names[param]}: {self.expressions.type(param.type)}" for param in params]
        tail = f") -> {self.expressions.type(function.result)} {{" if function.result else ") {"
        if not function.wgsl:
            return listed, tail, self.body(function, namer)
        for param in params:
            if names[param] != param.name:
                raise CompileError(
                    f"`{param.name}` cannot name a parameter of the WGSL function "
                    f"`{function.name}`",
                    f"WGSL reserves it. Call it `{spelling(param.name)}_value`, say.",
                    (function.span.location(),) if function.span else (),
                )
        return listed, tail, [textwrap.indent(textwrap.dedent(function.wgsl).strip(), INDENT)]

    def entry(self) -> list[str]:
        main, names = self.module.main, self.names
        namer = self.scope(main)
        index = names[main.index] = namer.claim(main.index.name)
        id, groups = namer.claim("id"), namer.claim("groups")
        source = "workgroup_id" if main.grouped else "global_invocation_id"
        params = [f"@builtin({source}) {id}: vec3u", f"@builtin(num_workgroups) {groups}: vec3u"]
        # A launch of one workgroup needs no index.
        is_single = getattr(main.count, "value", 0) == 1 and main.grouped
        is_single = is_single and main.index not in ir.expressions(main.body)
        params, converted = [] if is_single else params, []
        for var in self.inputs[main]:
            given, names[var] = namer.claim(var.builtin), namer.claim(var.name)
            params.append(f"@builtin({var.builtin}) {given}: u32")
            converted.append(f"let {names[var]} = i32({given});")
        # More than 65,535 workgroups do not fit on one axis, so launches fold them into rows.
        row = f"{groups}.x" if main.grouped else f"{groups}.x * {main.size}u"
        own = main.loop and not main.loop.code.in_library
        indexing = [
            f"let {index} = i32({id}.y * {row} + {id}.x);",
            *(f"if {index} >= {self.expressions.text(x)} {{ return; }}" for x in [main.count] if x),
        ]
        start = [
            *(quoted(main.loop) if self.module.target.annotated and main.loop and own else ()),
            *([] if is_single else indexing),
            *converted,
        ]
        return [
            *([] if self.shared.alone or not main.loop else [comment(place_of(main.loop))]),
            *(line for text in main.tunings for line in wrapped_comment(text)),
            f"@compute @workgroup_size({main.size})",
            *_listed(f"fn {names[main]}(", params, ") {"),
            *(INDENT + line for line in start),
            *self.body(main, namer),
            "}",
        ]
