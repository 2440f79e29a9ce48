"""Writes a whole shader: its header, bindings, helpers and entry point."""

from __future__ import annotations

import os
import re
import textwrap
from collections import Counter
from dataclasses import dataclass
from typing import Any

from ...errors import CompileError
from .. import ir
from ..passes.memory import accesses
from .expressions import ExpressionWriter
from .names import Namer, comment, spelling
from .statements import INDENT, BodyWriter, array_type

WIDTH = 100


@dataclass
class Module:
    """Everything that goes into one shader."""

    main: ir.Function
    loop: ir.Parallel
    helpers: list[ir.Function]
    """Callees first."""
    uniforms: list[ir.Var]
    memories: list[ir.Memory]
    """Storage comes in the order of its bindings, which count from 1."""
    settings: list[str]
    """The compile-time arguments, as `name=value`."""
    limits: dict[str, int]
    """What it needs beyond WebGPU's defaults."""
    standard: bool

    def __post_init__(self) -> None:
        self.blocks = {helper: helper.body for helper in self.helpers} | {
            self.main: self.loop.blocks[0]
        }
        self.nodes = {function: ir.expressions(block) for function, block in self.blocks.items()}

    @property
    def uses_subgroups(self) -> bool:
        return any(
            (isinstance(node, ir.Op) and node.primitive.collective == "subgroup")
            or (isinstance(node, ir.Var) and node.builtin.startswith("subgroup"))
            for nodes in self.nodes.values()
            for node in nodes
        )


def write_module(module: Module) -> tuple[str, str]:
    """The WGSL, and the name of its entry point."""
    writer = _Writer(module)
    return writer.text(), writer.names[module.main]


def _listed(head: str, items: list[str], tail: str, gap: str = "") -> list[str]:
    line = f"{head}{gap}{', '.join(items)}{gap}{tail}"
    return [line] if len(line) <= WIDTH else [head, *(f"{INDENT}{item}," for item in items), tail]


def _wrapped_comment(text: str) -> list[str]:
    return [comment(line) for line in textwrap.wrap(" ".join(text.split()), WIDTH - 3)]


class _Writer:
    def __init__(self, module: Module) -> None:
        self.module = module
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
            function: dict.fromkeys(node.array.memory for node in accesses([block]))
            for function, block in module.blocks.items()
        }
        users = Counter(memory for used in self.used.values() for memory in used)
        cleared = {
            each.array.memory
            for block in module.blocks.values()
            for each in ir.statements(block)
            if isinstance(each, ir.Clear)
        }
        self.in_function = {memory for memory in cleared if users[memory] == 1}
        self.inputs: dict[ir.Function, list[ir.Var]] = {}
        for function, found in nodes.items():
            passed = [
                x for node in found if isinstance(node, ir.Call) for x in self.inputs[node.function]
            ]
            wanted = {x for x in (*found, *passed) if isinstance(x, ir.Var) and x.builtin}
            self.inputs[function] = sorted(wanted, key=lambda var: var.builtin)
        self.expressions = ExpressionWriter(self.names, self.inputs)
        writes_storage = any(x.space == "storage" and x.written for x in module.memories)
        reads_back = any(
            isinstance(node, ir.Load | ir.Atomic)
            and node.array.memory.space == "storage"
            and node.array.memory.written
            for found in nodes.values()
            for node in found
        )
        self.barriers = [
            "workgroupBarrier();",
            *["storageBarrier();"] * (writes_storage and reads_back),
        ]

    def text(self) -> str:
        module, names = self.module, self.names
        namer = Namer(self.builtins)
        names[module.main] = namer.claim(module.main.name, ascii=True)
        declared: list[ir.Memory | ir.Function] = [*module.memories, *module.helpers]
        for each in declared:
            if each not in self.in_function:
                names[each] = namer.claim(each.name)
        names["params"], names["Params"] = namer.claim("params"), namer.claim("Params")
        sections = [
            self.header() + self.uniform_struct(),
            self.bindings(),
            *self.structs(namer),
            *map(self.helper, module.helpers),
            self.entry(),
        ]
        return "\n\n".join("\n".join(lines) for lines in sections if lines) + "\n"

    def header(self) -> list[str]:
        module, span = self.module, self.module.main.span
        assert span
        file = os.path.basename(span.code.file.name)
        lines = [comment(f"{module.main.name}, from {file}:{span.node.lineno}")]
        lines += _wrapped_comment(module.main.comment)
        if module.settings:
            lines += _wrapped_comment(f"With {', '.join(module.settings)}")
        if needed := ", ".join(f"{name} {amount}" for name, amount in module.limits.items()):
            lines += _wrapped_comment(f"Needs more than WebGPU's default limits: {needed}")
        if module.standard and module.uses_subgroups:
            lines += ["enable subgroups;", ""]
        return lines

    def uniform_struct(self) -> list[str]:
        fields, namer = [], Namer()
        for var in self.module.uniforms:
            name = namer.claim(var.name)
            self.names[var] = f"{self.names['params']}.{name}"
            fields.append(f"{name}: {var.type}")
        return _listed(f"struct {self.names['Params']} {{", fields, "}", " ") if fields else []

    def bindings(self) -> list[str]:
        names, lines = self.names, []
        if self.module.uniforms:
            lines.append(
                f"@group(0) @binding(0) var<uniform> {names['params']}: {names['Params']};"
            )
        storage = (memory for memory in self.module.memories if memory.space == "storage")
        for binding, memory in enumerate(storage, 1):
            access = "read_write" if memory.written else "read"
            declaration = f"var<storage, {access}> {names[memory]}: {array_type(memory)};"
            lines.append(f"@group(0) @binding({binding}) {declaration}")
        for memory in self.module.memories:
            if memory.space == "workgroup":
                lines.append(f"var<workgroup> {names[memory]}: {array_type(memory)};")
            elif memory.space == "local" and memory not in self.in_function:
                lines.append(f"var<private> {names[memory]} = {array_type(memory)}();")
        return lines

    def structs(self, namer: Namer) -> list[list[str]]:
        written: dict[Any, str] = {}
        sections = []
        for struct in (helper.result for helper in self.module.helpers):
            if isinstance(struct, ir.Struct):
                labels, fields = Namer(), []
                for position, (label, type) in enumerate(struct.fields):
                    self.names[struct, position] = labels.claim(label)
                    fields.append(f"{self.names[struct, position]}: {type}")
                if (key := (struct.name, *fields)) not in written:
                    written[key] = namer.claim(struct.name)
                    sections.append(_listed(f"struct {written[key]} {{", fields, "}", " "))
                self.names[struct] = written[key]
        return sections

    def scope(self, function: ir.Function) -> Namer:
        """A namer for a function's own names, which may only shadow what it does not use."""
        nodes = self.module.nodes[function]
        seen: list[Any] = [*self.used[function], "params", function.result]
        seen += (node.function for node in nodes if isinstance(node, ir.Call))
        seen += (node.type for node in nodes if isinstance(node.type, ir.Struct))
        return Namer(self.builtins | {self.names[each] for each in seen if each in self.names})

    def body(self, function: ir.Function, namer: Namer) -> list[str]:
        block = self.module.blocks[function]
        arrays = self.in_function.intersection(self.used[function])
        lines = BodyWriter(block, self.expressions, self.names, namer, arrays, self.barriers).block(
            block
        )
        if function.result and not ir.ends_in_jump(block):
            # Never reached, but WGSL cannot tell.
            lines.append(f"return {self.expressions.zero(function.result)};")
        return lines

    def helper(self, function: ir.Function) -> list[str]:
        names, namer = self.names, Namer() if function.wgsl else self.scope(function)
        params = [*function.params, *self.inputs[function]]
        names.update((param, namer.claim(param.name)) for param in params)
        result = f" -> {self.expressions.type(function.result)}" if function.result else ""
        listed = [f"{names[param]}: {param.type}" for param in params]
        lines = _wrapped_comment(function.comment) + _listed(
            f"fn {names[function]}(", listed, f"){result} {{"
        )
        if not function.wgsl:
            return [*lines, *(INDENT + line for line in self.body(function, namer)), "}"]
        for param in params:
            if names[param] != param.name:
                raise CompileError(
                    f"`{param.name}` cannot name a parameter of the WGSL function "
                    f"`{function.name}`",
                    f"WGSL reserves it. Call it `{spelling(param.name)}_value`, say.",
                    (function.span.location(),) if function.span else (),
                )
        return [*lines, textwrap.indent(textwrap.dedent(function.wgsl).strip(), INDENT), "}"]

    def entry(self) -> list[str]:
        main, loop, names = self.module.main, self.module.loop, self.names
        namer = self.scope(main)
        index = names[loop.var] = namer.claim(loop.var.name)
        id, groups = namer.claim("id"), namer.claim("groups")
        source = "workgroup_id" if loop.grouped else "global_invocation_id"
        params = [f"@builtin({source}) {id}: vec3u", f"@builtin(num_workgroups) {groups}: vec3u"]
        for var in self.inputs[main]:
            names[var] = namer.claim(var.name)
            params.append(f"@builtin({var.builtin}) {names[var]}: u32")
        # More than 65,535 workgroups do not fit on one axis, so launches fold them into rows.
        row = f"{groups}.x" if loop.grouped else f"{groups}.x * {loop.size}u"
        body = [
            f"let {index} = i32({id}.y * {row} + {id}.x);",
            f"if {index} >= {self.expressions.text(loop.args[0])} {{ return; }}",
            *self.body(main, namer),
        ]
        return [
            f"@compute @workgroup_size({loop.size})",
            *_listed(f"fn {names[main]}(", params, ") {"),
            *(INDENT + line for line in body),
            "}",
        ]
