"""Checks the rules that the docstring of `ir` states.

With `PYWGSL_VALIDATE=1`, as in the tests and the fuzzer, it runs after every pass.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ..language.datatypes import BOOL, F32, I32, U32, RecordType, array_of
from ..language.vectors import CLASSES
from .tree import (
    ZERO,
    Accumulate,
    Alloc,
    Assign,
    Atomic,
    Barrier,
    Block,
    Break,
    Call,
    Check,
    Const,
    Construct,
    Continue,
    Entry,
    Expr,
    Extent,
    Fetch,
    For,
    Function,
    Identify,
    If,
    Index,
    Inside,
    Launch,
    Leave,
    Load,
    Loop,
    Op,
    Pick,
    Position,
    Program,
    Read,
    Return,
    Slot,
    Stmt,
    Store,
    Total,
    Update,
    Var,
    Variant,
    View,
    Write,
)
from .walking import functions, launches, nodes, subexpressions

_HOST_ONLY = Alloc, Launch, Extent, View, Variant, Read, Write, Total, Fetch
_DEVICE_ONLY = Update, Accumulate, Atomic, Barrier, Check, Identify


class InvalidIR(Exception):
    pass


def validate(root: Program | Function) -> None:
    """A bare function is taken to run on the device."""
    if not isinstance(root, Program):
        return _Validator(root, on_host=False).run()
    _Validator(root.host, on_host=True).run()
    for launch in launches(root):
        validate(launch.entry)


class _Validator:
    def __init__(self, root: Function, on_host: bool) -> None:
        self.root, self.on_host, self.function = root, on_host, root
        self.seen: set[Expr | Stmt] = set()
        self.uniforms = {ZERO, *root.params} if isinstance(root, Entry) else {ZERO}

    def need(self, holds: Any, node: Any, problem: str) -> None:
        if not holds:
            raise InvalidIR(f"in `{self.function.name}`, {type(node).__name__} {problem}")

    def run(self) -> None:
        for function in functions(self.root):
            self.function = function
            given = {*self.uniforms, *self.function.params, getattr(self.function, "index", ZERO)}
            self.block(self.function.body, given, ())

    def block(self, block: Block, assigned: set[Var], around: tuple[Stmt, ...]) -> None:
        for statement in block:
            if isinstance(statement, For):
                assigned.add(statement.var)
            for node in nodes(statement):
                self.node(node, assigned)
            inner = subexpressions(x for arg in statement.args for x in arg.args)
            self.need(not any(isinstance(x, Barrier) for x in inner), statement, "hides a barrier")
            self.statement(statement, around)
            for each in statement.blocks:
                self.block(each, assigned, (*around, statement))
            if isinstance(statement, (Assign, Alloc)):
                assigned.add(statement.var)

    def node(self, node: Any, assigned: set[Var]) -> None:
        if isinstance(node, Var):
            return self.need(node in assigned or node.builtin, node, f"{node} has no value yet")
        if isinstance(node, Const):
            return None
        self.need(node not in self.seen, node, "stands in two places")
        self.seen.add(node)
        misplaced = isinstance(node, _DEVICE_ONLY if self.on_host else _HOST_ONLY)
        self.need(not misplaced, node, "is on the wrong side of a launch")
        if (array := getattr(node, "array", None)) and isinstance(self.root, Entry):
            given = array in self.root.arrays or array.raw or array.memory.space != "storage"
            self.need(given, node, f"uses `{array.name}`, which the launch does not pass")
        types, wanted = [arg.type for arg in node.args], self.operand_types(node)
        alike = wanted is None or (len(types) == len(wanted) and all(map(_fits, types, wanted)))
        self.need(alike, node, f"has operands of {types}, not {wanted}")

    def operand_types(self, node: Any) -> Sequence[Any] | None:
        """A tuple stands for any of its types."""
        count, index = len(node.args), (I32, U32)
        if isinstance(node, Op):
            pairs = list(zip(node.primitive.parameters, node.args, strict=False))
            first = next((arg.type for kind, arg in pairs if kind == "T"), F32).scalar
            kinds = node.primitive.parameters
            same = tuple(arg.type for arg in node.args if arg.type.scalar is first)
            return [
                same if kind == "T" else U32 if kind in ("I", "word") else _NAMED[kind]
                for kind in kinds
            ]
        if isinstance(node, Call):
            return [param.type for param in node.function.params]
        if isinstance(node, Launch):
            arrays = [array_of(each.element, len(each.shape)) for each in node.entry.arrays]
            return [(I32, array_of(I32, 1)), *(param.type for param in node.entry.params), *arrays]
        if isinstance(node, Construct) and isinstance(node.type, RecordType) and count:
            return [type for _, type in node.type.fields]
        if isinstance(node, (Store, Update, Load, Atomic)):
            array = node.array
            return [
                index,
                *[((node.part or array.element).loaded, array.memory.element)] * (count - 1),
            ]
        if isinstance(node, (Read, Write)):
            whole = node.args[0].type
            return [whole, *[I32] * whole.rank, *[whole.element.loaded] * isinstance(node, Write)]
        if isinstance(node, Pick):
            return [index, *[node.type] * (count - 1)]
        if isinstance(node, For):
            return [I32, (I32, BOOL), I32]
        if isinstance(node, Return):
            return [self.function.result] * bool(self.function.result)
        if isinstance(node, (Position, Inside, Index, Alloc)):
            return [I32] * count
        return (
            [node.var.type]
            if isinstance(node, Assign)
            else [BOOL]
            if isinstance(node, If)
            else None
        )

    def statement(self, statement: Stmt, around: tuple[Stmt, ...]) -> None:
        self.need(not isinstance(statement, Slot), statement, "outlives the front end")
        if isinstance(statement, (Break, Continue)):
            self.need(any(isinstance(x, (Loop, For)) for x in around), statement, "is in no loop")
        elif isinstance(statement, Leave):
            self.need(statement.region in around, statement, "is outside its region")
        elif isinstance(statement, Assign):
            fixed = {*self.uniforms, *(x.var for x in around if isinstance(x, For))}
            self.need(statement.var not in fixed, statement, "changes a uniform or a counter")


_NAMED = {str(each): each for each in CLASSES}


def _fits(type: Any, wanted: Any) -> bool:
    return type in wanted if isinstance(wanted, tuple) else type is wanted
