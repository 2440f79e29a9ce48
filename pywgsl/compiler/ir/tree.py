"""The expressions and statements."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from ...language.primitive import Primitive
from ...language.types import I32, U32, Type
from ..source import Span

Path = tuple[tuple[str, str], ...]
"""The way to a part of a value. A step is a record's class, or "" for a tuple, and the key."""


@dataclass(eq=False)
class Struct:
    """The type of several values that a helper takes or returns."""

    name: str
    fields: list[tuple[str, Any]]
    paths: Sequence[Path] = ()
    """Where the fields stand in the author's tuple, unless they have better names than that."""
    is_array: bool = False


class Expr:
    """A typed expression. `args` are its operands, in order of evaluation."""

    type: Any
    args: list[Expr]

    @property
    def is_size(self) -> bool:
        """Whether this is a length or stride that the launch supplies."""
        return isinstance(self, Var) and self.bounds is not None and not self.builtin


class Const(Expr):
    """A literal: `value` is the `host_value` of its type."""

    args: list[Expr] = []  # noqa: RUF012

    def __init__(self, value: Any, type: Type) -> None:
        self.value, self.type = value, type


class Var(Expr):
    """A variable, parameter, uniform or built-in input. `named` ones carry the author's name."""

    args: list[Expr] = []  # noqa: RUF012
    bounds: tuple[int, int] | None = None
    """The least and greatest value, if the variable is an input for which they are known."""
    builtin = ""
    """The WGSL built-in that supplies the variable, if any."""
    literal = False
    """Whether it only ever holds non-negative literals, and so may meet a u32."""
    path: Path = ()
    """For a parameter that is part of a tuple or record: the way to it, from the whole's name."""
    merged: Var | None = None
    """The variable that replaces this one when the front end finishes."""

    def __init__(self, name: str, type: Any, named: bool = False) -> None:
        self.name, self.type, self.named = name, type, named

    def __repr__(self) -> str:
        return f"<{self.name}: {self.type}>"


class Op(Expr):
    """A primitive applied to operands."""

    def __init__(self, primitive: Primitive, args: Sequence[Expr], type: Type) -> None:
        self.primitive, self.args, self.type = primitive, list(args), type


class Form(Expr):
    """An operation that depends on its result's type, and so has no signature of its own.

    `kind` is "convert", "bitcast", "construct" (a vector, matrix or struct from its parts),
    "member" (the swizzle or field `detail`), "component" (`args[0][args[1]]`) or "pick" (the
    operand that `args[0]` counts to among the others).
    """

    def __init__(self, kind: str, args: Sequence[Expr], type: Any, detail: str = "") -> None:
        self.kind, self.args, self.type, self.detail = kind, list(args), type, detail


class Index(Expr):
    """Python's reading of an index along one axis: a negative one counts from the end."""

    def __init__(
        self, index: Expr, length: Expr, subject: str, axis: int, shape: tuple[Any, ...]
    ) -> None:
        self.args, self.type, self.subject, self.axis = [index, length], I32, subject, axis
        self.shape = shape
        """The subject's, with an int or a size for each axis."""


@dataclass(eq=False)
class Memory:
    """What WGSL declares: a storage binding, a workgroup array or a per-thread array."""

    name: str
    space: str  # "storage", "workgroup" or "local"
    element: Type
    length: int = 0  # not known for storage
    atomic: bool = False
    written: bool = False
    read: bool = False
    scalar: bool = False
    """Whether its one element is declared as a plain variable."""


@dataclass(eq=False)
class Array:
    """An array as the author sees it. Several share one `Memory` if their arguments overlap."""

    name: str
    memory: Memory
    element: Type
    shape: tuple[Any, ...]
    """An int or a uniform for each axis."""
    strides: tuple[Any, ...] | None = None
    """In elements; None for C order."""
    offset: Any = 0
    item: Type | None = None
    """A vector or matrix that is gathered from the scalars along the last axes."""
    raw: bool = False
    """Indexed by the compiler's own code, with positions that need no checking or wrapping."""


class Load(Expr):
    """The element at a flat position."""

    def __init__(self, array: Array, index: Expr) -> None:
        self.array, self.args, self.type = array, [index], array.element.loaded


class Atomic(Expr):
    """An indivisible update of the element at `args[0]`, which gives the old value.

    `kind` is "add", "min", "max", "and", "or", "xor", "exchange", "compare_exchange", or
    "try_exchange", whose result has the members `old_value` and `exchanged`.
    """

    def __init__(self, kind: str, array: Array, args: Sequence[Expr], type: Any) -> None:
        self.kind, self.array, self.args, self.type = kind, array, list(args), type


class Barrier(Expr):
    """Waits for the workgroup. With an array, it gives that array's first element."""

    args: list[Expr] = []  # noqa: RUF012

    def __init__(self, array: Array | None = None) -> None:
        self.array, self.type = array, array and array.element


@dataclass(eq=False)
class Function:
    """One specialisation of a helper, or the kernel itself."""

    name: str
    params: list[Var] = field(default_factory=list)
    body: list[Stmt] = field(default_factory=list)
    result: Any = None
    comment: str = ""
    wgsl: str = ""
    """A hand-written body; `python` is then the meaning on the host."""
    python: Callable[..., Any] | None = None
    span: Span | None = None


class Call(Expr):
    def __init__(self, function: Function, args: Sequence[Expr]) -> None:
        self.function, self.args, self.type = function, list(args), function.result


class Stmt:
    """A statement. It evaluates its `args`, then may run its `blocks`."""

    span: Span | None = None
    trusted = False
    """Whether this is the compiler's own arithmetic, which cannot fault by itself."""

    def __init__(self, *args: Expr, blocks: Sequence[list[Stmt]] = ()) -> None:
        self.args, self.blocks = list(args), blocks

    def at(self, span: Span | None) -> Any:
        self.span = span
        return self


Block = list[Stmt]


class Assign(Stmt):
    def __init__(self, var: Var, value: Expr) -> None:
        self.var, self.args, self.blocks = var, [value], ()


class Store(Stmt):
    """Writes `args[1]` at the flat position `args[0]`."""

    def __init__(self, array: Array, index: Expr, value: Expr) -> None:
        super().__init__(index, value)
        self.array = array


class Eval(Stmt):
    """Evaluates an expression for its effect."""


class Clear(Stmt):
    """Sets a per-thread array to zero."""

    def __init__(self, array: Array) -> None:
        super().__init__()
        self.array = array


class If(Stmt):
    """`expression` marks one that stands for `and`, `or` or a conditional expression."""

    def __init__(self, test: Expr, then: Block, orelse: Block, expression: bool = False) -> None:
        super().__init__(test, blocks=(then, orelse))
        self.expression = expression


class Loop(Stmt):
    """Repeats its block until something leaves it."""

    def __init__(self, body: Block) -> None:
        super().__init__(blocks=(body,))


class For(Stmt):
    """Counts `var` through `range(*args)`. The body assigns neither it nor the bounds.

    Lowering replaces `args` with the start, the test before each round, and the next value.
    """

    def __init__(self, var: Var, start: Expr, stop: Expr, step: Expr, body: Block) -> None:
        super().__init__(start, stop, step, blocks=(body,))
        self.var = var


class Parallel(Stmt):
    """The kernel's last statement: `args[0]` threads, or workgroups, run the block as `var`."""

    def __init__(self, var: Var, count: Expr, size: int, grouped: bool, body: Block) -> None:
        super().__init__(count, blocks=(body,))
        self.var, self.size, self.grouped = var, size, grouped


class Break(Stmt):
    pass


class Continue(Stmt):
    pass


class Return(Stmt):
    """Leaves a helper. In the prologue it skips the launch; in the loop it ends the thread."""


class Raise(Stmt):
    """Raises `error(template.format(*args))`. A `fault` is raised only where checks are on."""

    bare = False
    """Whether the one value is the exception's argument, and not part of a text."""

    def __init__(
        self, error: type[BaseException], template: str, args: Sequence[Expr], fault: bool = False
    ) -> None:
        super().__init__(*args)
        self.error, self.template, self.fault = error, template, fault

    def exception(
        self, values: Sequence[Any], thread: str = "", span: Span | None = None
    ) -> BaseException:
        """With a note of where it happened: in `thread`, and at `span` if that is given."""
        text = values[0] if self.bare else self.template.format(*values)
        error = self.error(text) if self.template else self.error()
        if span := span or self.span:
            error.add_note(f"  {span.location().excerpt(thread)}")
        return error


class Check(Stmt):
    """Notes the fault `site` if `args[0]` is true, and goes on.

    The other args are the site's, but for the sizes, which any thread can read later.
    """

    def __init__(self, test: Expr, site: Raise) -> None:
        super().__init__(test, *(arg for arg in site.args if not arg.is_size))
        self.site = site


class Print(Stmt):
    """Writes `template.format(*args)` to standard output."""

    def __init__(self, template: str, args: Sequence[Expr]) -> None:
        super().__init__(*args)
        self.template = template


class Identify(Stmt):
    """Says which thread this is: the loop's indices, and in a workgroup then `local_id()`."""

    elements = 0
    """For `@elementwise`: how many elements the thread has, from the number `args[0]` on."""

    def __init__(self, args: Sequence[Expr], grouped: bool) -> None:
        super().__init__(*args)
        self.grouped = grouped

    def text(self, values: Sequence[int]) -> str:
        if self.elements:
            first, last = values[0], values[0] + self.elements - 1
            return f"element {first}" if first == last else f"one of the elements {first} to {last}"
        point = tuple(values[:-1] if self.grouped else values)
        shown = point[0] if len(point) == 1 else point
        return f"thread {values[-1]} of workgroup {shown}" if self.grouped else f"thread {shown}"


class Breakpoint(Stmt):
    """Where the simulator enters the debugger, which should see these globals."""

    def __init__(self, namespace: dict[str, Any]) -> None:
        super().__init__()
        self.namespace = namespace


class Name(Stmt):
    """For the debugger alone: the author's `name` now is `value`, whose variables are `args`."""

    def __init__(self, name: str, value: Any, args: Sequence[Expr]) -> None:
        super().__init__(*args)
        self.name, self.value = name, value


class Comment(Stmt):
    def __init__(self, text: str) -> None:
        super().__init__()
        self.text = text


class Slot(Stmt):
    """A place where the front end may add statements later."""

    def __init__(self) -> None:
        self.args, self.blocks = [], ([],)


class Region(Stmt):
    """An unrolled loop, or one round of it, from which a `Leave` can jump to the end."""

    def __init__(self) -> None:
        super().__init__(blocks=([],))


class Leave(Stmt):
    def __init__(self, region: Region) -> None:
        super().__init__()
        self.region = region


def integer(value: int, type: Type = I32) -> Const:
    return Const(value, type)


def unsigned(expr: Expr) -> Expr:
    """An integer's 32 bits as a u32."""
    if expr.type == U32:
        return expr
    if isinstance(expr, Const):
        return Const(int(expr.value) % 2**32, U32)
    return Form("convert", [expr], U32)
