"""The typed, structured tree that the front end builds and every pass rewrites in place.

What holds of every tree:

- Each expression has a type, and no operation converts its operands implicitly.
- Nodes are never shared, except `Var` and `Const`. A variable is its `Var` object: names are only
  suggestions to the writer.
- There are no declarations. A variable is assigned before it is read on every path that can run.
- An expression with an effect (an atomic, a barrier, a call that has one) is the whole value of its
  statement, so the order of effects is the order of statements.
- Arrays are not values. A function names the arrays that it uses, and no function is recursive.
- The device reads a variable that the prologue assigned as a uniform.

The front end emits one operation per statement, so each has its own span. `Slot`, `Region` and
`Leave` exist only until the first passes have run.
"""

from .tree import (
    Array,
    Assign,
    Atomic,
    Barrier,
    Block,
    Break,
    Breakpoint,
    Call,
    Check,
    Clear,
    Comment,
    Const,
    Continue,
    Eval,
    Expr,
    For,
    Form,
    Function,
    Identify,
    If,
    Index,
    Leave,
    Load,
    Loop,
    Memory,
    Name,
    Op,
    Parallel,
    Path,
    Print,
    Raise,
    Region,
    Return,
    Slot,
    Stmt,
    Store,
    Struct,
    Var,
    integer,
    unsigned,
)
from .walking import (
    ends_in_jump,
    expressions,
    functions,
    nodes,
    remove,
    rewrite,
    same,
    statements,
    subexpressions,
)

__all__ = [
    "Array",
    "Assign",
    "Atomic",
    "Barrier",
    "Block",
    "Break",
    "Breakpoint",
    "Call",
    "Check",
    "Clear",
    "Comment",
    "Const",
    "Continue",
    "Eval",
    "Expr",
    "For",
    "Form",
    "Function",
    "Identify",
    "If",
    "Index",
    "Leave",
    "Load",
    "Loop",
    "Memory",
    "Name",
    "Op",
    "Parallel",
    "Path",
    "Print",
    "Raise",
    "Region",
    "Return",
    "Slot",
    "Stmt",
    "Store",
    "Struct",
    "Var",
    "ends_in_jump",
    "expressions",
    "functions",
    "integer",
    "nodes",
    "remove",
    "rewrite",
    "same",
    "statements",
    "subexpressions",
    "unsigned",
]
