"""Ways to go through a tree, to change it, and to copy it."""

from __future__ import annotations

import copy
import math
from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any, TypeVar, cast

import numpy as np

from ..language import operators as ops
from ..language.datatypes import BOOL, RecordType, Type
from ..language.primitive import host_value
from .tree import (
    ZERO,
    Alloc,
    Array,
    Assign,
    Atomic,
    Barrier,
    Bitcast,
    Block,
    Break,
    Call,
    Comment,
    Component,
    Const,
    Construct,
    Continue,
    Convert,
    Entry,
    Expr,
    Function,
    If,
    Inside,
    Launch,
    Leave,
    Load,
    Member,
    Memory,
    Op,
    Position,
    Program,
    Put,
    Region,
    Return,
    Stmt,
    Store,
    Update,
    Var,
    Zero,
    integer,
)

T = TypeVar("T")


def statements(block: Iterable[Stmt]) -> list[Stmt]:
    """Every statement in a block, nested ones too, in source order."""
    found: list[Stmt] = []
    for statement in block:
        found.append(statement)
        for inner in statement.blocks:
            found += statements(inner)
    return found


def remove(block: Block, unwanted: Callable[[Stmt], bool]) -> None:
    """Take statements out of a block, and out of those nested in it."""
    block[:] = (each for each in block if not unwanted(each))
    for statement in block:
        for inner in statement.blocks:
            remove(inner, unwanted)


def subexpressions(roots: Iterable[Expr]) -> list[Expr]:
    """The roots and everything below them."""
    found = list(roots)
    for expr in found:
        found += expr.args
    return found


def expressions(block: Iterable[Stmt]) -> list[Expr]:
    """Every expression in a block."""
    return subexpressions([arg for statement in statements(block) for arg in statement.args])


def nodes(statement: Stmt) -> list[Any]:
    """A statement and the expressions that it evaluates itself."""
    found: list[Any] = [statement]
    for node in found:
        found += node.args
    return found


def rewrite(args: list[Expr], change: Callable[[Expr], Expr]) -> None:
    """Replace each expression in and below `args` with `change` of it, operands first."""
    for position, expr in enumerate(args):
        if expr.args:
            rewrite(expr.args, change)
        args[position] = change(expr)


def functions(root: Function) -> list[Function]:
    """`root` and every function that it calls, callees first."""
    found: dict[Function, None] = {}

    def visit(exprs: list[Any]) -> None:
        for expr in exprs:
            if type(expr) is not Var:
                if type(expr) is Call and expr.function not in found:
                    enter(expr.function.body)
                    found[expr.function] = None
                if expr.args:
                    visit(expr.args)

    def enter(block: Block) -> None:
        for statement in block:
            visit(statement.args)
            for inner in statement.blocks:
                enter(inner)

    enter(root.body)
    return [*found, root]


def reached(root: Function) -> list[Stmt]:
    """Every statement of `root` and of the functions that it calls."""
    return [each for function in functions(root) for each in statements(function.body)]


def ends_in_jump(block: Block) -> bool:
    """Whether the block's shape shows that it never runs to its end."""
    last = next((each for each in reversed(block) if not isinstance(each, Comment)), None)
    if isinstance(last, If):
        return all(map(ends_in_jump, last.blocks))
    return isinstance(last, (Break, Continue, Return, Leave))


def same(a: Expr, b: Expr) -> bool:
    """Whether two expressions are the same computation."""
    if isinstance(a, Var) or type(a) is not type(b) or len(a.args) != len(b.args):
        return a is b
    return details(a) == details(b) and all(map(same, a.args, b.args))


def details(node: Expr | Stmt) -> dict[str, Any]:
    """What a node holds, apart from its operands and from what only serves the reader."""
    found = vars(node).copy()
    for key in _NO_DETAILS:
        found.pop(key, None)
    return found


_NO_DETAILS = {"args", "blocks", "span", "spelling"}


def is_zero(expr: Expr) -> bool:
    """Whether it is a literal with no bit set."""
    return isinstance(expr, Const) and not any(np.asarray(expr.value).tobytes())


def copied(expr: Expr) -> Expr:
    """The same expression once more, since no node may stand in two places."""
    if not expr.args:
        return expr
    new = copy.copy(expr)
    new.args = list(map(copied, expr.args))
    return new


def launches(program: Program) -> list[Launch]:
    return [each for each in reached(program.host) if isinstance(each, Launch)]


def everything(program: Program) -> list[Function]:
    """Every function of a program, on the device and then on the host, callees first."""
    roots = [*(launch.entry for launch in launches(program)), program.host]
    return list(dict.fromkeys(each for root in roots for each in functions(root)))


_ACCESSES = {Load, Store, Update, Atomic, Barrier, Zero, Position, Inside}


def accesses(blocks: Iterable[Block]) -> list[Any]:
    """Every statement and expression that names an array."""
    found = (node for block in blocks for each in statements(block) for node in nodes(each))
    return [node for node in found if type(node) in _ACCESSES and node.array]


def assignments(block: Block) -> Counter[Var]:
    """How many statements assign each variable. Parameters and loop counters have none."""
    return Counter(
        [cast(Assign, x).var for x in statements(block) if type(x) in (Assign, Alloc, Put)]
    )


_NAMED = Var, Array, Memory, Function, Entry, Region
"""What a tree may refer to from several places."""
_PARTS = {Program, *_NAMED, *Expr.__subclasses__(), *Stmt.__subclasses__(), list, tuple} - {Const}


def clone(root: T, made: dict[Any, Any] | None = None) -> T:
    """A copy that shares nothing that a pass changes.

    `made` says what to put for some parts. It gains the copy of each variable, array and function.
    """
    made = {} if made is None else made
    made[ZERO] = ZERO

    def new(old: Any) -> Any:
        cls = type(old)
        if cls is list or cls is tuple:
            return (
                cls([new(each) if type(each) in _PARTS else each for each in old]) if old else cls()
            )
        if old in made:
            return made[old]
        twin = object.__new__(cls)
        if cls in _NAMED:
            made[old] = twin
        twin.__dict__ = fields = old.__dict__.copy()
        for key, value in fields.items() if cls is not Var else ():
            if type(value) in _PARTS:
                fields[key] = new(value)
        return twin

    return new(root)


def blocks(block: Block) -> list[Block]:
    """A block, and every block in it."""
    return [block, *(inner for statement in statements(block) for inner in statement.blocks)]


def variables(exprs: Iterable[Expr]) -> list[Var]:
    return [each for each in subexpressions(exprs) if type(each) is Var]


def scalars_of(value: Expr) -> list[Expr]:
    """Each word of a pair, vector, matrix or record. `value` must be quick to evaluate."""
    if (type := value.type).paired:
        return scalars_of(Bitcast(value, type.held))
    if isinstance(type, RecordType) or len(type.shape) == 1:
        count = type.shape[0] if type.shape else len(type.fields)
        return [x for k in range(count) for x in scalars_of(Member(copied(value), k))]
    rows = (Component(copied(value), integer(k)) for k in range(type.shape[0] if type.shape else 0))
    return [x for row in rows for x in scalars_of(row)] or [value]


def from_scalars(type: Type, scalar: Callable[[Type], Expr]) -> Expr:
    """A value of `type`, made of what `scalar` gives for the type of each of those in turn."""
    if type.paired:
        return Bitcast(from_scalars(type.held, scalar), type)
    if isinstance(type, RecordType):
        return Construct([from_scalars(each, scalar) for _, each in type.fields], type)
    parts = [scalar(type.scalar) for _ in range(math.prod(type.shape))]
    return Construct(parts, type) if type.shape else parts[0]


def to_word(scalar: Expr, word: Type) -> Expr:
    """One of `scalars_of` a value, as an array of i32 or f32 holds it."""
    change = Convert if scalar.type is BOOL else Bitcast
    return scalar if scalar.type is word else change(scalar, word)


def from_word(word: Expr, type: Type) -> Expr:
    if type is BOOL:
        return Op(ops.NOT_EQUAL, [word, Const(host_value(0, word.type), word.type)], BOOL)
    return word if type is word.type else Bitcast(word, type)
