"""Writes a whole shader: its header, bindings, helpers and entry point."""

from __future__ import annotations

import re
import textwrap
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from ... import ir
from ...analysis.barriers import orders_storage
from ...analysis.scopes import own_arrays
from ...errors import CompileError
from ...ir.target import Target
from ...language.datatypes import F16, RecordType
from ...runtime.shader import Binding, Uniform
from .expressions import ExpressionWriter, constant
from .header import header, place_of, quoted_prologue, wrapped_comment
from .layout import INDENT, WIDTH, wrapped
from .names import RESERVED, Namer, comment, spelling
from .statements import BodyWriter, array_type, quoted, zeros
from .variants import Traits, telling_names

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

    def __init__(self, modules: Sequence[Module], labels: Mapping[Any, str]) -> None:
        self.alone, self.labels = len(modules) == 1, labels
        self.variants: defaultdict[str, dict[Any, tuple[str, Traits]]] = defaultdict(dict)
        """The helpers and the shared arrays that differ. `labels` has better names for some."""
        self.namer, self.declared = Namer([] if self.alone else ["params"]), dict[Any, str]()
        self.bindings: list[Binding] = []
        self.tables: dict[str, bytes] = {}
        self.module_names: set[str] = set()
        self.written = {x.name for each in modules for x in each.memories if x.written}

    def label(self, name: str, traits: Traits, kind: str) -> str | None:
        self.variants[kind][key := (kind, len(self.variants[kind]))] = name, traits
        return self.labels.get(key)

    def next_binding(self) -> int:
        return self.bindings[-1].binding + 1 if self.bindings else 1


def write_modules(
    modules: Sequence[Module], head: Callable[[list[str]], list[str]] | None = None
) -> Written:
    """`head` gives the first comment for the entry points' names, if there are several or none."""
    written = _written(modules, head, shared := _Shared(modules, {}))
    if all(each.target.for_reading for each in modules):
        groups = shared.variants.values()
        if labels := {x: y for each in groups for x, y in telling_names(each).items()}:
            return _written(modules, head, _Shared(modules, labels))
    return written


def _written(
    modules: Sequence[Module], head: Callable[[list[str]], list[str]] | None, shared: _Shared
) -> Written:
    writers = [_Writer(module, shared) for module in modules]
    shared.namer.taken.update(*(x for each in writers for x in each.builtins.values()))
    entry_points = [shared.namer.claim(module.main.name, ascii=True) for module in modules]
    sections = [
        x for writer, name in zip(writers, entry_points, strict=True) for x in writer.sections(name)
    ]
    top = head(entry_points) if head else writers[0].header()
    if any(each.target.standard and each.uses_subgroups for each in modules):
        top += ["enable subgroups;"]
    if any(memory.element is F16 for each in modules for memory in each.memories):
        top += ["enable f16;"]
    sections.insert(0, top)
    text = "\n\n".join("\n".join(lines) for lines in sections if lines) + "\n"
    return Written(text, entry_points, shared.bindings, shared.tables)


def _listed(head: str, items: list[str], tail: str, gap: str = "") -> list[str]:
    line = f"{head}{gap}{', '.join(items)}{gap}{tail}"
    return [line] if len(line) <= WIDTH else [head, *(f"{INDENT}{item}," for item in items), tail]


class _Writer:
    def __init__(self, module: Module, shared: _Shared) -> None:
        self.module, self.shared = module, shared
        self.names: dict[Any, str] = {}
        self.shortens = not shared.alone and module.target.for_reading
        nodes = module.nodes
        # A name such as `length` is only taken from the author where that built-in is called.
        self.builtins = {
            function: {x.primitive.wgsl for x in found if isinstance(x, ir.Op)}
            | set(re.findall(r"\w+", function.wgsl)) - {param.name for param in function.params}
            for function, found in nodes.items()
        }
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
            self.constants(namer),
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

    def constants(self, namer: Namer) -> list[str]:
        written, lines = self.shared.declared, []
        for node in (x for nodes in self.module.nodes.values() for x in nodes):
            if isinstance(node, ir.Named):
                if (key := (node.name, constant(node))) not in written:
                    written[key] = namer.claim(node.name)
                    self.shared.module_names.add(written[key])
                    lines.append(f"const {written[key]} = {key[1]};")
                self.names[node] = written[key]
        return [part for line in sorted(lines) for part in wrapped(line)]

    def uniforms(self, namer: Namer) -> tuple[list[str], list[str]]:
        """Their struct, and its binding."""
        shared, main, labels = self.shared, self.module.main, Namer()
        stem = "params" if shared.alone else f"{main.name}_params"
        name = self.names["params"] = namer.claim(stem)
        fields = tuple(
            Uniform(labels.claim(x.name), str(x.type), 4 * k) for k, x in enumerate(main.params)
        )
        short = "params" if self.shortens else name
        self.names.update(
            (var, f"{short}.{each.name}") for var, each in zip(main.params, fields, strict=True)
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
            name = memory.name + "_in" * twin
            if name in namer.taken and not shared.alone:
                name += "_atomic" if memory.atomic else f"_{memory.element}"
            if memory.space == "workgroup":
                users = [function for function, used in self.used.items() if memory in used]
                traits = [str(memory.element)], self.called(users)
                name = shared.label(memory.name, traits, memory.space) or name
            name = self.names[memory] = shared.declared[key] = namer.claim(name)
            if memory.space == "storage":
                shared.bindings.append(Binding(number := shared.next_binding(), name, access, type))
                shared.tables |= {name: data} if data else {}
                lines.append(f"@group(0) @binding({number}) var<storage, {access}> {name}: {type};")
            elif memory.space == "workgroup":
                lines.append(f"var<workgroup> {name}: {type};")
            else:
                lines.append(f"var<private> {name} = {zeros(memory, self.expressions)};")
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
                self.shared.module_names.add(written[key])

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
                label = self.shared.label(helper.name, self.traits(helper), "function")
                written[key] = namer.claim(label or helper.name)
                head = _listed(f"fn {written[key]}(", listed, tail)
                sections.append([*wrapped_comment(helper.comment), *head, *body, "}"])
            self.names[helper] = written[key]
        return sections

    def traits(self, helper: ir.Function) -> Traits:
        reached = ir.functions(helper)
        used = dict.fromkeys(x for each in reached for x in self.used[each])
        memories = sorted(
            (x for x in used if x not in self.in_function), key=lambda x: not x.scalar
        )
        arrays = [self.names[x] for x in memories if x.space != "workgroup"]
        shared = [self.names[x] for x in memories if x.space == "workgroup"]
        types = [self.expressions.type(x.type).replace("array", "") for x in helper.params]
        result = [self.expressions.type(helper.result)] if helper.result else []
        main = [self.names[self.module.main]]
        given = [x.name for x in memories]
        return given, arrays, [*dict.fromkeys(types)], result, self.called(reached), shared, main

    def called(self, functions: Sequence[ir.Function]) -> list[str]:
        """The helpers that these call, and then the built-in functions."""
        nodes = [x for each in functions[::-1] for x in self.module.nodes[each]]
        names = [x.function.name for x in nodes if isinstance(x, ir.Call)]
        names += (x.primitive.wgsl for x in nodes if isinstance(x, ir.Op))
        return [x for x in dict.fromkeys(names) if x.isidentifier()]

    def scope(self, function: ir.Function) -> Namer:
        """A namer for a function's own names, which may only shadow what it does not use."""
        nodes = self.module.nodes[function]
        seen: list[Any] = [*self.used[function], "params"]
        seen += (node.function for node in nodes if isinstance(node, ir.Call))
        taken = {self.names[each] for each in seen if each in self.names}
        taken |= self.shared.module_names | ({"params"} if self.alias(function) else set())
        return Namer(taken, RESERVED | self.builtins[function])

    def alias(self, function: ir.Function) -> list[str]:
        """A short name for the uniforms, of which each entry point has its own."""
        main = self.module.main
        read = [*self.module.nodes[function], *[main.count] * (function is main)]
        is_wanted = self.shortens and not set(main.params).isdisjoint(read)
        return [f"let params = {self.names['params']};"] * is_wanted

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
            alias = [INDENT + line for line in self.alias(function)]
            return listed, tail, alias + self.body(function, namer)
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
            *self.alias(main),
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
