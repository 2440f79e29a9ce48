"""The expressions and statements."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from ..language.datatypes import I32, U32, Path, RecordType, Type
from ..language.primitive import Primitive
from .source import Span


class Expr:
    """A typed expression. `args` are its operands, in order of evaluation."""

    type: Any
    args: list[Expr]

    is_size = False
    """Whether this is an array's length or stride."""
    part: Type | None = None
    """For an access to a field or a component of an element, the type of that."""


class Const(Expr):
    """A literal: `value` is the `host_value` of its type, or None for no array."""

    args: list[Expr] = []  # noqa: RUF012
    spelling: Expr | None = None
    """How the author wrote it, if that was with `Named` constants. Only the reader needs this."""

    def __init__(self, value: Any, type: Type) -> None:
        self.value, self.type = value, type


class Named(Expr):
    """A global or a `Const` parameter. `value` is Python's own int or float, or a tuple."""

    args: list[Expr] = []  # noqa: RUF012

    def __init__(self, name: str, value: Any, type: Type) -> None:
        self.name, self.value, self.type = name, value, type


Constants = dict[tuple[Any, str], Any]
"""The value of each global that was read, by file and name. A `Const` parameter has no file."""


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


ZERO = Var("zero", U32)
"""A uniform that is always zero. What passes through it is hidden from a driver's optimiser."""


class Op(Expr):
    """A primitive applied to operands."""

    def __init__(self, primitive: Primitive, args: Sequence[Expr], type: Type) -> None:
        self.primitive, self.args, self.type = primitive, list(args), type


class Convert(Expr):
    """A number as another scalar, or a vector as another of its size."""

    def __init__(self, value: Expr, type: Type) -> None:
        self.args, self.type = [value], type


class Bitcast(Expr):
    """The same bits as another type."""

    def __init__(self, value: Expr, type: Type) -> None:
        self.args, self.type = [value], type


class Construct(Expr):
    """A vector, matrix or record from its parts. One scalar fills a vector, and none gives zero."""

    def __init__(self, parts: Sequence[Expr], type: Type) -> None:
        self.args, self.type = list(parts), type


class Member(Expr):
    """A record's field, or one or more of a vector's components, by position."""

    def __init__(self, whole: Expr, *positions: int) -> None:
        self.args, self.positions = [whole], positions
        if isinstance(whole.type, RecordType):
            self.type = whole.type.fields[positions[0]][1]
        else:
            self.type = whole.type.scalar.shaped((len(positions),) * (len(positions) > 1))


class Component(Expr):
    """A vector's component, a matrix's row or an `array`'s item, at a position that is in range."""

    def __init__(self, whole: Expr, position: Expr) -> None:
        self.args, self.type = [whole, position], whole.type.part


MAX_LISTED = 128
"""The most constants to write out in a `Pick`. Drivers take quadratic time over more."""


class Pick(Expr):
    """The operand that `args[0]` counts to among the others."""

    spelling = ""
    """The author's name for the tuple, and the way to these operands in each of its items."""

    def __init__(self, position: Expr, items: Sequence[Expr]) -> None:
        self.args, self.type = [position, *items], items[0].type


PLAIN = Convert, Bitcast, Construct, Member, Component, Pick
"""The expressions besides `Op` that only compute, and whose meaning follows from their types."""


class Index(Expr):
    """Python's reading of an index along one axis: a negative one counts from the end."""

    def __init__(
        self, index: Expr, length: Expr, subject: str, axis: int, shape: tuple[Any, ...]
    ) -> None:
        self.args, self.type, self.subject, self.axis = [index, length], I32, subject, axis
        self.shape = shape
        """The subject's, with an int or a size for each axis."""


@dataclass(eq=False, repr=False)
class Memory:
    """What WGSL declares: a storage binding, a workgroup's or a thread's array, or a table."""

    name: str
    space: str  # "storage", "workgroup", "local" or "table"
    element: Type
    length: int = 0  # not known for storage
    atomic: bool = False
    written: bool = False
    read: bool = False
    scalar: bool = False
    """Whether its one element is declared as a plain variable."""
    data: Any = None
    """A table's constant elements, as a flat NumPy array."""
    unsigned: bool = False
    """Whether a table's i32 were narrowed from a type with no sign, and so may meet one."""


@dataclass(eq=False, repr=False)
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
    """The type that is gathered from the words along the last axes."""
    fields: dict[str, Array] | None = None
    """A `local` or `shared` array of records is one array for each field."""
    raw: bool = False
    """Indexed by the compiler's own code, with positions that need no checking or wrapping."""
    collects: bool = False
    """Whether it sums gradients, so that threads may add to it through a broadcast view."""
    precise: bool = False
    """Whether a `@precise` function updates it, so that its atomics may not be regrouped."""


class Position(Expr):
    """The flat position that lies `args[1:]` along the axes from `axis` on, after `args[0]`.

    It is an element's if those are the last axes, and else where a sub-array starts.
    """

    def __init__(self, array: Array, axis: int, start: Expr, indices: Sequence[Expr]) -> None:
        self.array, self.axis, self.args, self.type = array, axis, [start, *indices], I32


class Inside(Expr):
    """The position of a `part` of the element at `args[0]`.

    It lies `offset` bytes in, and then at the indices `args[1:]` of a vector or matrix of `shape`.
    """

    def __init__(
        self, array: Array, args: Sequence[Expr], offset: int, shape: tuple[int, ...], part: Type
    ) -> None:
        self.array, self.args, self.type = array, list(args), I32
        self.offset, self.shape, self.part = offset, shape, part


class Extent(Expr):
    """On the host, the length of an array's axis."""

    def __init__(self, array: Expr, axis: int) -> None:
        self.args, self.axis, self.type = [array], axis, I32


class View(Expr):
    """On the host, `args[0]` seen another way, or a number that describes it or the device.

    `method` names a function of `backends.python.views`. Its arguments are `pattern`, with the
    other `args` in place of each `OPERAND`.
    """

    OPERAND = "{}"

    def __init__(
        self, method: str, pattern: tuple[Any, ...], args: Sequence[Expr], type: Type
    ) -> None:
        self.method, self.pattern, self.args, self.type = method, pattern, list(args), type

    @property
    def may_copy(self) -> bool:
        return self.method in ("apart", "packed", "unshared", "copied", "snapshot", "saved")

    @property
    def is_new(self) -> bool:
        """Whether it always has memory of its own."""
        return self.method in ("copied", "snapshot", "saved", "unset", "zeroed")

    @property
    def writes(self) -> bool:
        """Whether it only changes the elements of `args[0]`, by those of `args[1]`."""
        return self.method in ("restore", "add")


class Variant(Expr):
    """On the host, a call of another kernel that is compiled when it is reached.

    `run` takes the device, the positions in `boxed`, and the values of `args`. The first
    `constants` of those choose the variant.
    """

    boxed: frozenset[int] = frozenset()
    """The numbers that are on the device, and so are passed as arrays of rank 0."""

    def __init__(
        self, name: str, run: Callable[..., Any], args: Sequence[Expr], constants: int, type: Any
    ) -> None:
        self.name, self.run, self.args, self.type = name, run, list(args), type
        self.constants = constants


class Read(Expr):
    """In host code, the element of the array `args[0]` at the indices `args[1:]`."""

    def __init__(self, array: Expr, indices: Sequence[Expr]) -> None:
        self.args, self.type = [array, *indices], array.type.element.loaded


class Total(Expr):
    """In host code, what the threads of the launch before it accumulated as `number`.

    Once that launch leaves partial results, `args` are their array, the first row, and the count.
    """

    def __init__(self, number: int, name: str, primitive: Primitive, type: Type) -> None:
        self.number, self.name, self.primitive, self.args, self.type = (
            number,
            name,
            primitive,
            [],
            type,
        )


class Fetch(Expr):
    """The host waits for the device, and reads the scalar at `args[1]` of the array `args[0]`."""

    def __init__(self, array: Expr, position: Expr) -> None:
        self.args, self.type = [array, position], array.type.element


class Load(Expr):
    """The element at a flat position, or with an `Inside` position its `part`."""

    def __init__(self, array: Array, index: Expr, part: Type | None = None) -> None:
        self.array, self.args, self.type = array, [index], (part or array.element).loaded
        if part:
            self.part = part


class Atomic(Expr):
    """An indivisible update of the element at `args[0]`, which gives the old value.

    `kind` is "add", "min", "max", "and", "or", "xor", "exchange", "compare_exchange", or
    "try_exchange", whose result has the members `old_value` and `exchanged`.
    """

    converges = False
    """Whether neighbouring threads are likely to have the same position."""

    def __init__(self, kind: str, array: Array, args: Sequence[Expr], type: Any) -> None:
        self.kind, self.array, self.args, self.type = kind, array, list(args), type


class Barrier(Expr):
    """Waits for the workgroup. With an array, it gives that array's first element."""

    args: list[Expr] = []  # noqa: RUF012
    orders_storage = True

    def __init__(self, array: Array | None = None, restores: bool = False) -> None:
        self.array, self.type = array, array and array.element
        self.restores = restores
        """Whether a gradient added it, to put shared arrays back as they were."""


@dataclass(eq=False, repr=False)
class Function:
    """One specialisation of a helper, or a kernel's host code."""

    name: str
    params: list[Var] = field(default_factory=list)
    body: list[Stmt] = field(default_factory=list)
    result: Any = None
    comment: str = ""
    wgsl: str = ""
    """A hand-written body; `python` is then the meaning on the host."""
    python: Callable[..., Any] | None = None
    span: Span | None = None
    is_iteration: bool = False
    """Whether it is a parallel loop's body, so that a `raise` ends only this call."""
    rule: Any = None
    """Its own derivative, a `transforms.derivatives.Rule`. It then changes no argument."""
    given: list[Array] = field(default_factory=list)
    """Where derivatives are taken: the arrays that a helper on the device is passed."""
    array_function: str = ""
    """The one that this host code or entry point is a part of. Only such loops start to fuse."""


@dataclass(eq=False, repr=False, kw_only=True)
class Entry(Function):
    """What each thread of a launch runs. `index` counts the threads, or workgroups, to `count`."""

    index: Var
    count: Expr | None
    """None if the body itself ends the threads that are too many."""
    size: int
    """The threads in a workgroup."""
    grouped: bool
    loop: Span | None = None
    """The head of the author's loop."""
    arrays: list[Array] = field(default_factory=list)
    parted: list[Array] = field(default_factory=list)
    """The arrays, its own too, of whose elements it writes single components."""
    settings: Sequence[str] = ()
    """The compile-time arguments, as `name=value`."""
    constants: Constants = field(default_factory=dict)
    tunable: bool = False
    """Whether it comes from a `threads` loop. Any other runs as it is written."""
    tunings: tuple[str, ...] = ()
    """What whoever launches a tuned one has to know."""


@dataclass(eq=False, repr=False)
class Program:
    """A kernel for one kind of arguments. `host` takes its numbers and arrays, in order.

    Those that it reaches through `self`, a global or a closure come last.
    """

    host: Function


class Call(Expr):
    def __init__(self, function: Function, args: Sequence[Expr]) -> None:
        self.function, self.args, self.type = function, list(args), function.result


class Stmt:
    """A statement. It evaluates its `args`, then may run its `blocks`."""

    span: Span | None = None
    trusted = False
    """Whether this is the compiler's own arithmetic, which cannot fault by itself."""
    part: Type | None = None
    """As for an expression."""

    def __init__(self, *args: Expr, blocks: Sequence[list[Stmt]] = ()) -> None:
        self.args, self.blocks = list(args), blocks

    def at(self, span: Span | None) -> Any:
        self.span = span
        return self


Block = list[Stmt]


class Assign(Stmt):
    def __init__(self, var: Var, value: Expr) -> None:
        self.var, self.args, self.blocks = var, [value], ()


class Put(Stmt):
    """Gives the value `args[1]` to `args[0]`, a `Component` of `var` or of a part of it."""

    def __init__(self, var: Var, place: Expr, value: Expr) -> None:
        self.var, self.args, self.blocks = var, [place, value], ()


class Store(Stmt):
    """Writes `args[1]` at the flat position `args[0]`."""

    def __init__(self, array: Array, index: Expr, value: Expr) -> None:
        super().__init__(index, value)
        self.array = array


class Update(Stmt):
    """A `Store` for `array[...] += args[2]` and its like, which must lose no other thread's."""

    def __init__(self, array: Array, primitive: Primitive, args: Sequence[Expr]) -> None:
        super().__init__(*args)
        self.array, self.primitive = array, primitive
        self.plain: list[Var] = []
        """The variables that only the plain load and store need."""


class Accumulate(Stmt):
    """Combines `args[0]`, by `primitive`, into the launch's `Total` of this number."""

    def __init__(self, number: int, primitive: Primitive, value: Expr) -> None:
        super().__init__(value)
        self.number, self.primitive = number, primitive


class Write(Stmt):
    """In host code, stores `args[-1]` in the array `args[0]`, at the indices between."""


class Eval(Stmt):
    """Evaluates an expression for its effect."""


class Zero(Stmt):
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

    cells: Sequence[Var] = ()
    """In the form that is differentiated: the variables that go from one round to the next."""
    is_short = False
    """Whether the compiler wrote it, and knows that it has few rounds."""

    def __init__(self, body: Block) -> None:
        super().__init__(blocks=(body,))


class For(Stmt):
    """Counts `var` through `range(*args)`. The body assigns neither it nor the bounds.

    Lowering replaces `args` with the start, the test before each round, and the next value.
    """

    cells: Sequence[Var] = ()
    is_short = False
    """Both as for a `Loop`."""
    is_unrolled = False
    """Whether tuning writes it out at any size, since it indexes an array of registers."""
    is_spread = False
    """Whether `transforms.fusion.teams` is to share its rounds out among threads."""
    combine: Callable[..., Any] | None = None
    """If it is a fold: the library's function by which its last statement updates the total."""

    def __init__(self, var: Var, start: Expr, stop: Expr, step: Expr, body: Block) -> None:
        super().__init__(start, stop, step, blocks=(body,))
        self.var = var


class Alloc(Stmt):
    """Gives `var` a new array, whose shape is `args`. It holds zeros if `zeroed`."""

    is_phantom = False
    """Whether it has no memory, and only serves to work out the shapes and strides of views."""

    def __init__(self, var: Var, shape: Sequence[Expr], zeroed: bool) -> None:
        super().__init__(*shape)
        self.var, self.zeroed = var, zeroed


class Launch(Stmt):
    """Runs an entry point. `args` are the count, its parameters, and then its arrays.

    In place of the count there may be an array with the columns and rows of workgroups, and 1.
    """

    def __init__(self, entry: Entry, args: Sequence[Expr]) -> None:
        super().__init__(*args)
        self.entry = entry

    @property
    def arrays(self) -> list[Expr]:
        return self.args[1 + len(self.entry.params) :]


class Break(Stmt):
    pass


class Continue(Stmt):
    pass


class Return(Stmt):
    """Leaves a function. In an entry point, that ends the thread."""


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
    """For the debugger alone: the author's `name` is now `rebuild(values of args, arrays)`."""

    def __init__(
        self, name: str, args: Sequence[Expr], arrays: list[Array], rebuild: Callable[..., Any]
    ) -> None:
        super().__init__(*args)
        self.name, self.arrays, self.rebuild = name, arrays, rebuild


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
    return Convert(expr, U32)
