"""Local names: which assignments reach a read, and the variables that they then share.

Every assignment binds its name to fresh variables, or to a compile-time value. Where paths meet,
the name is bound to a `Definition` that costs nothing unless it is read. Reading it finds the
assignments behind it, gives them one type, and merges their variables. That is safe because only
one assignment to a name is live at a time. A name that is not assigned on every path is found in
the same search.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from .. import ir
from ..language.datatypes import Type
from ..transforms.copies import hand_name_on
from .builder import Builder
from .merging import Mismatch, assign_in, common_template, fill_holes, only_literals
from .values import Hole, HostArray, Transient, Value, key_of, leaves, map_leaves, type_of

UNKNOWN: Any = object()


@dataclass(eq=False)
class Definition:
    """A name's value from `slot` on. With `sources`, it is found from those when first needed."""

    value: Value
    slot: ir.Slot
    sources: list[Definition | None] = field(default_factory=list)
    open: bool = False
    """Whether this is the top of a loop whose body, and so whose other sources, are yet to come."""
    expected: Value = UNKNOWN
    """A template of what an earlier try saw come round that loop."""
    stored: dict[tuple[str, Type], ir.Var] = field(default_factory=dict)
    """The variables that the slot assigns, for parts of the value that were not in one."""
    late: Callable[[], Value] | None = None
    """Gives the value, instead of `sources`, when it is first needed."""


Names = dict[str, Definition]


def join(b: Builder, paths: Sequence[Names]) -> Names:
    """The names after several paths meet here."""
    if len(paths) == 1:
        return dict(paths[0])
    slot, joined = b.slot(), {}
    for name in dict.fromkeys(name for path in paths for name in path):
        sources = [path.get(name) for path in paths]
        first = sources[0]
        alike = first is not None and all(source is first for source in sources)
        joined[name] = first if first and alike else Definition(UNKNOWN, slot, sources)
    return joined


def bind(b: Builder, name: str, value: Value, named: bool = True) -> Definition:
    for leaf in leaves(value):
        if isinstance(leaf, Transient):
            raise b.error(
                f"`{name}` would hold {leaf.description}, which must be used where it is made",
                "Write it in the `for` statement itself, or turn it into a `tuple(...)`.",
            )
    return Definition(b.copy(value, name, named), b.slot())


def read(b: Builder, name: str, binding: Definition | None) -> Value:
    if binding is None:
        raise b.error(
            f"`{name}` is read before it is assigned", "Give it a value before this point."
        )
    if binding.value is UNKNOWN and binding.late:
        binding.value = binding.late()
    if binding.value is UNKNOWN:
        doubts = len(b.doubts)
        if binding.open:  # settling the way in keeps a row of loops from being searched again
            read(b, name, binding.sources[0])
        sources = _assignments(b, name, binding.sources)
        values = [source.value for source in sources]
        expected = [] if binding.expected is UNKNOWN else [binding.expected]
        template = _template(b, name, values + expected, vary=binding.open)

        def fill(type: Type, choices: Sequence[Value], path: str) -> ir.Var:
            var = ir.Var(path, type, named=True)
            var.literal = not binding.open and only_literals(type, choices)
            _feed(b, var, path, choices, sources)
            return var

        value = fill_holes(template, values, name, fill)
        if len(b.doubts) > doubts and not binding.open:
            return value  # not kept, so that the doubt comes back if this try is dropped
        binding.value = value
    return binding.value


def ended(b: Builder, name: str) -> Definition:
    """For a name that a parallel loop assigned, after that loop."""

    def refuse() -> Value:
        raise b.error(
            f"`{name}` has a value for each thread, which ends with the parallel loop",
            f"Store it in an array, or set `{name}` before the loop and reduce into it with `+=`.",
        )

    return Definition(UNKNOWN, b.slot(), late=refuse)


def may_be_set(root: Definition) -> bool:
    found = [root]
    for each in found:
        found += (source for source in each.sources if source and source not in found)
    return any(each.value is not UNKNOWN for each in found)


def close_loop(
    b: Builder, name: str, top: Definition, rounds: Sequence[Definition | None]
) -> Value:
    """Add the paths that go round a loop to its top.

    If the body has read the name with too narrow a type, returns the template to try again with.
    """
    top.open = False
    if top.value is UNKNOWN:
        top.sources += rounds
        return UNKNOWN
    sources = [source for source in _assignments(b, name, rounds) if source is not top]
    values = [source.value for source in sources]
    assumed = map_leaves(top.value, "", lambda leaf, _: _hole(leaf))
    # What went round is judged without what the top assumed, since a literal may yet be a u32.
    entering = [source.value for source in _assignments(b, name, top.sources)]
    expected = [] if top.expected is UNKNOWN else [top.expected]
    needed = _template(b, name, entering + values + expected, vary=True)
    if key_of(needed) != key_of(assumed):
        return needed

    def fill(type: Type, choices: Sequence[Value], path: str) -> None:
        _feed(b, choices[0], path, choices[1:], sources)

    fill_holes(needed, [top.value, *values], name, fill)
    return UNKNOWN


def _hole(leaf: Value) -> Value:
    found = type_of(leaf)
    return Hole(found) if found else leaf


def _assignments(b: Builder, name: str, roots: Iterable[Definition | None]) -> list[Definition]:
    found, seen, stack = [], set(), list(roots)[::-1]
    while stack:
        binding = stack.pop()
        if binding is None:
            raise b.error(
                f"`{name}` might have no value here",
                "Give it a value before the `if` or the loop that assigns it.",
            )
        if binding not in seen:
            seen.add(binding)
            if binding.open or binding.late:
                read(b, name, binding)
            if binding.value is UNKNOWN:
                stack += reversed(binding.sources)
            else:
                found.append(binding)
    return found


def _template(b: Builder, name: str, values: Sequence[Value], vary: bool) -> Value:
    try:
        return common_template(b, values, vary)
    except Mismatch as mismatch:
        hint = (
            "At run time a name keeps one type, and only host code can choose among arrays. "
            "Start with a value of the final type, or use two names."
        )
        if any(map(type_of, values)) and any(type(x) is HostArray and not x.shape for x in values):
            hint = "An array function gives an array even for one number. Put `float(...)` or "
            hint += "`int(...)` around it."
        raise b.error(f"`{name}` is {mismatch}", hint) from None


def _feed(
    b: Builder, var: ir.Var, path: str, values: Sequence[Value], sources: Sequence[Definition]
) -> None:
    b.classes.also(var, values)
    for value, source in zip(values, sources, strict=True):
        if isinstance(value, ir.Var) and value.type == var.type:
            share(value, var)
        elif earlier := source.stored.get((path, var.type)):
            share(earlier, var)
        else:
            assign_in(b, source.slot, var, value)
            source.stored[path, var.type] = var


def final(var: ir.Var) -> ir.Var:
    """The variable that stands for all that were merged with this one."""
    root = var
    while root.merged:
        root = root.merged
    while var.merged:
        var.merged, var = root, var.merged
    return root


def share(first: ir.Var, second: ir.Var) -> None:
    """Make two variables of one name the same variable."""
    first, second = final(first), final(second)
    if first is not second:
        second.merged = first


def settle(function: ir.Function) -> None:
    """Finish a function: drop its slots, replace merged variables, and drop needless copies.

    Most statements are copies, so every pass would otherwise spend its time on them.
    """
    counts: dict[ir.Expr, int] = dict.fromkeys(function.params, 1)
    originals: dict[ir.Expr, ir.Expr] = {}
    parts: set[ir.Var] = set()

    def flattened(block: ir.Block, into: ir.Block) -> ir.Block:
        for statement in block:
            if type(statement) is ir.Slot:
                flattened(statement.blocks[0], into)
                continue
            into.append(statement)
            if type(statement) is ir.Assign:
                var = statement.var = final(statement.var)
                counts[var] = counts.get(var, 0) + 1
                if type(statement.args[0]) is ir.Member:
                    parts.add(var)
            elif type(statement) is ir.For:
                counts[statement.var] = 2
            for inner in statement.blocks:
                inner[:] = flattened(inner, [])
        return into

    def replace(args: list[Any]) -> None:
        for position, expr in enumerate(args):
            if type(expr) is ir.Var:
                args[position] = originals.get(var := final(expr) if expr.merged else expr, var)
            elif expr.args:
                replace(expr.args)

    def without_copies(block: ir.Block, is_top: bool) -> Iterator[ir.Stmt]:
        for statement in block:
            replace(statement.args)
            if type(statement) is ir.Assign and type(source := statement.args[0]) is ir.Var:
                # A part of a record keeps the name that the author unpacked it into.
                is_unpacked = (
                    source in parts and statement.var.named and "." not in statement.var.name
                )
                if counts[statement.var] == 1 == counts.get(source, 1) and not is_unpacked:
                    originals[statement.var] = source
                    hand_name_on(
                        statement.var,
                        source,
                        function,
                        is_top and source in counts and source not in function.params,
                    )
                    continue
            for inner in statement.blocks:
                inner[:] = without_copies(inner, False)
            yield statement

    function.body[:] = without_copies(flattened(function.body, []), True)
