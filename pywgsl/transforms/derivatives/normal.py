"""Brings a function into the form that is differentiated.

There an `Update` has no plain load beside it, and no view of the host copies only sometimes.

For reverse mode, the only jump is `if stop: break`, as a loop's last statement. A variable has one
assignment, but for two kinds that are only ever copied: one that both arms of an `if` end by
assigning, and a loop's `cells`, which its body reads first and assigns last.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Container
from typing import Any

from ... import ir
from ...analysis.flow import everywhere
from ...ir.source import Span
from ...language.datatypes import BOOL, ArrayType, RecordType
from ..inlining import expand_calls, without_returns
from ..jumps import remove_regions
from .code import Code, duplicate, refusal, zero

_PURE = ir.Assign, ir.If, ir.For, ir.Loop, ir.Break, ir.Continue, ir.Return, ir.Comment
_PURE += ir.Region, ir.Leave  # type: ignore[assignment]


def stays_a_call(function: ir.Function) -> bool:
    """One that only computes with its numbers gets a derivative of its own."""
    if function.rule or function.wgsl:
        return True
    statements = ir.reached(function)
    nodes = [node for each in statements for node in ir.nodes(each)]
    return (
        not function.given
        and all(isinstance(each, _PURE) for each in statements)
        and not any(
            getattr(x, "array", None)
            or getattr(x, "builtin", "")
            or isinstance(x, (ir.Bitcast, ir.Barrier, ir.Variant))
            or isinstance(getattr(x, "type", None), ArrayType)
            or (isinstance(x, ir.Op) and (x.primitive.collective or "pack" in x.primitive.name))
            for x in nodes
        )
    )


def inline_calls(block: ir.Block, span: Span | None = None) -> None:
    """The library's statements take the place of the user's call."""

    def body_of(function: ir.Function) -> ir.Function | None:
        if stays_a_call(function):
            return None
        callee = duplicate(function)
        inline_calls(callee.body)
        return callee

    ir.remove(block, lambda each: isinstance(each, (ir.Name, ir.Breakpoint)))
    for inner in ir.blocks(block):
        for launch in (each for each in inner if isinstance(each, ir.Launch)):
            inline_calls(launch.entry.body)
        expand_calls(inner, body_of)
    for statement in everywhere(block):
        if statement.span and not statement.span.code.in_library:
            span = statement.span
        elif span:
            statement.span = span


def normalise(code: Code) -> None:
    """What forward and reverse mode both need."""
    inline_calls(code.block)
    for statement in list(everywhere(code.block)):
        value = statement.args[0] if statement.args else None
        if isinstance(value, ir.Variant):
            raise refusal(
                statement.span,
                f"`{value.name}` gets a `Const` that is only known at run time, so its derivative "
                "cannot be compiled here",
                "Branch on the value, or give the function around this call a `@custom_vjp`.",
            )
        if isinstance(statement, ir.Launch):
            remove_regions(statement.entry.body)
            _rewrite(statement.entry.body, _without_plain_loads)
            _discard_unread(statement.entry.body)
    remove_regions(code.block)
    _rewrite(code.block, _without_plain_loads)
    _rewrite(code.block, lambda block: [x for each in block for x in _copying(each, code)])


def _rewrite(body: ir.Block, change: Callable[[ir.Block], ir.Block]) -> None:
    for block in ir.blocks(body):
        block[:] = change(block)


def _discard_unread(body: ir.Block) -> None:
    """The results of atomics."""
    read = set(ir.expressions(body))
    for block in ir.blocks(body):
        for k, each in enumerate(block):
            if isinstance(each, ir.Assign) and isinstance(each.args[0], ir.Atomic):
                block[k] = each if each.var in read else ir.Eval(*each.args).at(each.span)


def _without_plain_loads(block: ir.Block) -> ir.Block:
    plain = set()
    for update in (each for each in block if isinstance(each, ir.Update)):
        plain.update(update.plain)
        update.args[1], update.plain = update.args[2], []
    return [each for each in block if getattr(each, "var", None) not in plain]


def restore_plain_loads(body: ir.Block) -> None:
    """For the loops that a block launches."""

    def expanded(statement: ir.Stmt) -> ir.Block:
        if not isinstance(statement, ir.Update) or statement.plain:
            return [statement]
        position, _, change = statement.args
        old, new = statement.plain = [ir.Var(name, change.type) for name in ("old", "new")]
        load = ir.Load(statement.array, position, statement.part)
        statement.args[1], combined = new, ir.Op(statement.primitive, [old, change], new.type)
        return [
            *(ir.Assign(*x).at(statement.span) for x in ((old, load), (new, combined))),
            statement,
        ]

    for launch in (each for each in ir.statements(body) if isinstance(each, ir.Launch)):
        _rewrite(launch.entry.body, lambda block: [x for each in block for x in expanded(each)])


def _copying(statement: Any, around: Code) -> ir.Block:
    view = statement.args[0] if statement.args else None
    if isinstance(view, ir.View) and view.method == "snapshot":
        view.method, view.pattern = "copied", (True,)
    if not isinstance(view, ir.View) or view.method not in ("apart", "packed", "unshared"):
        return [statement]
    code, array = Code(around.library, statement.span), view.args[0]
    copy = ir.View("copied", (view.method == "unshared",), [array], array.type)
    then, orelse = ([ir.Assign(statement.var, x).at(code.span)] for x in (array, copy))
    code.emit(ir.If(code.view(f"is_{view.method}", *view.args, type=BOOL), then, orelse))
    return code.block


def remove_jumps(body: ir.Block) -> None:
    """Of the block, and of the loops that it launches."""
    for statement in ir.statements(body):
        if isinstance(statement, ir.Launch):
            statement.entry.body = without_returns(statement.entry.body, [])
            remove_jumps(statement.entry.body)
        elif isinstance(statement, (ir.Loop, ir.For)):
            _one_exit(statement)
    remove_regions(body)


def _one_exit(loop: ir.Stmt) -> None:
    region, stop, body = ir.Region(), ir.Var("stop", BOOL, named=True), loop.blocks[0]

    def rewrite(block: ir.Block) -> bool:
        breaks = False
        for position, each in reversed(list(enumerate(block))):
            if isinstance(each, (ir.Break, ir.Continue)):
                flag = [ir.Assign(stop, ir.Const(True, BOOL))] * isinstance(each, ir.Break)
                block[position : position + 1] = [*flag, ir.Leave(region)]
                breaks |= bool(flag)
            elif not isinstance(each, (ir.Loop, ir.For)):
                breaks |= bool(sum(map(rewrite, each.blocks)))
        return breaks

    breaks = rewrite(body)
    region.blocks[0].extend(body)
    body[:] = [region]
    if breaks:
        body[:] = ir.Assign(stop, ir.Const(False, BOOL)), region, ir.If(stop, [ir.Break()], [])


def exit_of(loop: ir.Stmt) -> ir.Block:
    """Its last statement, if that may leave it."""
    last = loop.blocks[0][-1:]
    return [x for x in last if isinstance(x, ir.If) and list(map(type, x.blocks[0])) == [ir.Break]]


def assign_once(body: ir.Block, params: Container[Any], results: list[Any]) -> None:
    """`results` are read after the block, and get their new names."""
    names: dict[Any, Any] = {}
    _Renamer(body, params, results).block(body, names)
    results[:] = (names.get(each, each) for each in results)


class _Renamer:
    def __init__(self, body: ir.Block, params: Container[Any], results: list[Any]) -> None:
        self.writes, self.params = ir.assignments(body), params
        self.reads = Counter([*ir.expressions(body), *results])
        self.fields: dict[Any, ir.Expr] = {}
        self.lengths: dict[Any, list[ir.Expr]] = {}
        """The shape of each array that is made here, so that reading it does not keep the array."""

    def changes(self, var: ir.Var) -> bool:
        return self.writes[var] + (var in self.params) > 1

    def escaping(self, statement: ir.Stmt) -> list[ir.Var]:
        inside = Counter(ir.expressions([statement]))
        assigned = ir.assignments([statement])
        return [x for x in assigned if self.changes(x) or self.reads[x] > inside[x]]

    def current(self, var: ir.Var, names: dict[Any, Any]) -> ir.Expr:
        return names.get(var) or (var if var in self.params else zero(var.type))

    def block(self, block: ir.Block, names: dict[Any, Any]) -> None:
        def renamed(expr: Any) -> ir.Expr:
            if isinstance(expr, ir.Index):
                expr.shape = tuple(names.get(each, each) for each in expr.shape)
            if isinstance(expr, ir.Extent) and expr.args[0] in self.lengths:
                return self.lengths[expr.args[0]][expr.axis]
            return names.get(expr, expr)

        done: ir.Block = []
        for statement in block:
            escaping = self.escaping(statement) if statement.blocks else []
            ir.rewrite(statement.args, renamed)
            if isinstance(statement, (ir.Assign, ir.Alloc)):
                done += self.assignment(statement, names)
            elif isinstance(statement, ir.If):
                if statement.args[0].args:  # the backward part tests it again
                    test = ir.Var("goes_on", BOOL)
                    done.append(ir.Assign(test, *statement.args).at(statement.span))
                    statement.args = [test]
                done.append(self.branch(statement, escaping, names))
            elif isinstance(statement, (ir.Loop, ir.For)):
                done += self.loop(statement, escaping, names)
            else:
                done.append(statement)
            if isinstance(statement, ir.Launch):
                assign_once(statement.entry.body, (), [])
        block[:] = done

    def assignment(self, statement: ir.Assign | ir.Alloc, names: dict[Any, Any]) -> ir.Block:
        var, source = statement.var, next(iter(statement.args), None)
        if isinstance(source, ir.Member) and isinstance(source.args[0].type, RecordType):
            # Each result of a call gets one variable.
            source = self.fields.get((source.args[0], source.positions), source)
        if isinstance(statement, ir.Assign) and isinstance(source, ir.Var):
            if var.named and not (source.named or source.is_size or source.builtin):
                source.name, source.named = var.name, True
            names[var] = source
            return []
        statement.var = names[var] = ir.clone(var) if self.changes(var) else var
        if isinstance(source, ir.Member):
            self.fields[source.args[0], source.positions] = statement.var
        if isinstance(statement, ir.Alloc):
            self.lengths[statement.var] = statement.args
        return [statement]

    def branch(self, statement: ir.If, escaping: list[ir.Var], names: dict[Any, Any]) -> ir.If:
        merged = {var: ir.clone(var) for var in escaping}
        for arm in statement.blocks:
            self.block(arm, own := dict(names))
            arm += (ir.Assign(merged[x], self.current(x, own)).at(statement.span) for x in merged)
        names |= merged
        return statement

    def loop(
        self, loop: ir.Loop | ir.For, escaping: list[ir.Var], names: dict[Any, Any]
    ) -> ir.Block:
        def copies(targets: dict[ir.Var, ir.Var], source: Callable[[Any], ir.Expr]) -> ir.Block:
            return [ir.Assign(targets[x], source(x)).at(loop.span) for x in escaping]

        cells, inner, final = ({var: ir.clone(var) for var in escaping} for _ in range(3))
        body, leave, own = loop.blocks[0], exit_of(loop), names | inner
        before = copies(cells, lambda var: self.current(var, names))
        del body[len(body) - len(leave) :]
        self.block(body, own)
        for each in leave:
            each.args = [own.get(each.args[0], each.args[0])]
        body[:] = [
            *copies(inner, cells.__getitem__),
            *body,
            *copies(cells, own.__getitem__),
            *leave,
        ]
        loop.cells = list(cells.values())
        names |= final
        return [*before, loop, *copies(final, cells.__getitem__)]


def tidy(body: ir.Block) -> None:
    """For the reader: a branch and its derivative become one, and copies lose their names."""
    statements = list(everywhere(body))
    writes = Counter(each.var for each in statements if isinstance(each, ir.Assign))
    reads = Counter(ir.subexpressions(arg for each in statements for arg in each.args))
    for each in statements:
        if isinstance(each, ir.Assign) and isinstance(source := each.args[0], ir.Var):
            if writes[source] == reads[source] == 1 < writes[each.var]:
                source.named = False
    for block in (body, *(each.entry.body for each in statements if isinstance(each, ir.Launch))):
        _join_branches(block)


def _join_branches(block: ir.Block) -> None:
    done: ir.Block = []
    for statement in block:
        start = len(done)
        while start and (type(done[start - 1]) is ir.Comment or _sets_constant(done[start - 1])):
            start -= 1
        first = done[start - 1] if start else None
        between = {getattr(each, "var", None) for each in done[start:]}
        if (
            isinstance(statement, ir.If)
            and isinstance(first, ir.If)
            and first.args == statement.args
            and between.isdisjoint([*ir.expressions([first]), *ir.assignments([first])])
            and first.args[0] not in ir.assignments([first])
        ):
            for arm, more in zip(first.blocks, statement.blocks, strict=True):
                arm += more
            first.expression = False
            done.append(done.pop(start - 1))
        else:
            done.append(statement)
    block[:] = done
    for inner in (x for statement in block for x in statement.blocks):
        _join_branches(inner)


def _sets_constant(statement: ir.Stmt) -> bool:
    return isinstance(statement, ir.Assign) and isinstance(statement.args[0], ir.Const)


def share_inputs(root: ir.Function, known: dict[str, ir.Var]) -> None:
    """Leave one variable for each built-in input, such as `local_id()`."""

    def shared(expr: Any) -> ir.Expr:
        return known.setdefault(expr.builtin, expr) if getattr(expr, "builtin", "") else expr

    for statement in ir.reached(root):
        ir.rewrite(statement.args, shared)


def parted_arrays(root: ir.Function) -> list[ir.Array]:
    """Those of whose elements single components are reached."""
    nodes = ir.accesses(each.body for each in ir.functions(root))
    return list(
        dict.fromkeys(
            x.array
            for x in nodes
            if (isinstance(x, ir.Inside) and x.args[1:] and x.array.element.shape)
            or (isinstance(x, ir.Atomic) and x.array.element.held.shape)
        )
    )
