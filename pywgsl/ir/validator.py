"""Checks the rules that the docstring of `ir` states.

With `PYWGSL_VALIDATE=1`, as in the compiler's tests and the fuzzer, it runs after every pass.
"""

from __future__ import annotations

import functools
import itertools
from collections.abc import Sequence
from typing import Any

from ..language.datatypes import BOOL, F32, I32, U32, RecordType, array_of
from ..language.primitive import Primitive
from ..language.vectors import CLASSES
from .tree import (
    ZERO,
    Accumulate,
    Alloc,
    Assign,
    Atomic,
    Barrier,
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
    Named,
    Op,
    Pick,
    Position,
    Program,
    Put,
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
from .walking import functions, launches, nodes

_HOST_ONLY = {Alloc, Launch, Extent, View, Variant, Read, Write, Total, Fetch}
_DEVICE_ONLY = {Update, Accumulate, Atomic, Barrier, Check, Identify}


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
        self.root, self.function = root, root
        self.misplaced = _DEVICE_ONLY if on_host else _HOST_ONLY
        self.seen: set[Expr | Stmt] = set()
        self.uniforms = {ZERO, *root.params} if isinstance(root, Entry) else {ZERO}

    def invalid(self, node: Any, problem: str) -> InvalidIR:
        return InvalidIR(f"in `{self.function.name}`, {type(node).__name__} {problem}")

    def run(self) -> None:
        for function in functions(self.root):
            self.function = function
            given = {*self.uniforms, *self.function.params, getattr(self.function, "index", ZERO)}
            self.block(self.function.body, given, ())

    def block(self, block: Sequence[Any], assigned: set[Var], around: tuple[Stmt, ...]) -> None:
        for statement in block:
            if (kind := type(statement)) is For:
                assigned.add(statement.var)
            for position, node in enumerate(nodes(statement)):
                if type(node) is Var:
                    if node not in assigned and not node.builtin:
                        raise self.invalid(node, f"{node} has no value yet")
                elif type(node) is Barrier and position > len(statement.args):
                    raise self.invalid(statement, "hides a barrier")
                elif type(node) is not Const and type(node) is not Named:
                    self.node(node)
            self.statement(statement, around)
            for each in statement.blocks:
                self.block(each, assigned, (*around, statement))
            if kind is Assign or kind is Alloc:
                assigned.add(statement.var)

    def node(self, node: Any) -> None:
        if node in self.seen:
            raise self.invalid(node, "stands in two places")
        self.seen.add(node)
        if type(node) in self.misplaced:
            raise self.invalid(node, "is on the wrong side of a launch")
        if (array := getattr(node, "array", None)) and isinstance(self.root, Entry):
            if array not in self.root.arrays and not array.raw and array.memory.space == "storage":
                raise self.invalid(node, f"uses `{array.name}`, which the launch does not pass")
        types, wanted = [arg.type for arg in node.args], self.operand_types(node)
        if wanted is not None and types != wanted:
            if len(types) != len(wanted) or not all(map(_fits, types, wanted)):
                raise self.invalid(node, f"has operands of {types}, not {wanted}")

    def operand_types(self, node: Any) -> Sequence[Any] | None:
        """A tuple stands for any of its types."""
        if isinstance(node, Assign):
            return [node.var.type]
        if isinstance(node, Put):
            return [node.args[0].type] * 2
        if isinstance(node, Op):
            return _operands_of(node.primitive, *[arg.type for arg in node.args])
        count, index = len(node.args), (I32, U32)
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
        return [BOOL] if isinstance(node, If) else None

    def statement(self, statement: Stmt, around: tuple[Stmt, ...]) -> None:
        if isinstance(statement, Assign):
            if statement.var in self.uniforms or any(
                type(x) is For and x.var is statement.var for x in around
            ):
                raise self.invalid(statement, "changes a uniform or a counter")
        elif isinstance(statement, Slot):
            raise self.invalid(statement, "outlives the front end")
        elif isinstance(statement, (Break, Continue)):
            if not any(isinstance(x, (Loop, For)) for x in around):
                raise self.invalid(statement, "is in no loop")
        elif isinstance(statement, Leave) and statement.region not in around:
            raise self.invalid(statement, "is outside its region")


_NAMED = {str(each): each for each in CLASSES} | {"I": U32, "word": U32}


@functools.cache
def _operands_of(primitive: Primitive, *types: Any) -> list[Any]:
    """All operands of the kind `T` have the first one's scalar."""
    kinds = primitive.parameters
    first = next((type for kind, type in zip(kinds, types, strict=False) if kind == "T"), F32)
    return [
        _NAMED[kind] if kind != "T" else own if own and own.scalar is first.scalar else first
        for kind, own in zip(kinds, itertools.chain(types, itertools.repeat(None)), strict=False)
    ]


def _fits(type: Any, wanted: Any) -> bool:
    return type in wanted if isinstance(wanted, tuple) else type is wanted
