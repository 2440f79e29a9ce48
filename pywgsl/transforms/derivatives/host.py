"""Reverse mode in host code: each launch gets a backward launch, and copies of what that reads."""

from __future__ import annotations

from collections.abc import Container
from typing import Any

from ... import ir
from ...analysis.access import entry_access
from ...analysis.flow import inside
from ...analysis.overwrites import overwrites
from ...language import operators as ops
from ...language.datatypes import I32, array_of
from ...language.intrinsics import MAX
from ...runtime.limits import DEFAULT_LIMITS
from ..pruning import prune
from . import tapes
from .code import Code, derived_name, duplicate, refusal, zero
from .device import DeviceReverser, is_stored_once
from .products import array_by_thread, pass_array
from .reverse import Backward, owned_by
from .rules import Term

MOST_ARRAYS = DEFAULT_LIMITS["max-storage-buffers-per-shader-stage"] - 2
"""For a backward launch, which leaves room for device values and for its partial sums."""


class HostReverser(DeviceReverser):
    def __init__(self, body: ir.Block, *args: Any) -> None:
        """It has to be made before the shadows are cast."""
        super().__init__(*args)
        self.overwrites, self.first_writers = overwrites(body), dict[Any, ir.Stmt]()
        for block in ir.blocks(body):
            for k, alloc in enumerate(block):
                if isinstance(alloc, ir.Alloc):
                    writers = (x for x in block[k:] if alloc.var in self.overwrites[x])
                    self.first_writers[alloc.var] = next(writers, alloc)

    def written_by(self, statement: ir.Stmt) -> set[Any]:
        return super().written_by(statement) | self.overwrites[statement]

    def statement(self, statement: Any, ahead: Code, back: Backward, later: set[Any]) -> None:
        value: Any = next(iter(statement.args), None)
        active, var = self.active, getattr(statement, "var", None)
        if isinstance(statement, ir.Launch):
            return _Launch(self, statement, ahead, back).run(later)
        if isinstance(value, ir.Total):
            if term := back.take(statement.var):
                self.totals[value.number] = term
        elif isinstance(value, ir.Read):
            if term := back.take(statement.var):
                shadow, indices = active.twin(value.args[0]), value.args[1:]  # type: ignore[arg-type]
                total = back.op(ops.ADD, back.bind(ir.Read(shadow, indices)), term.value)
                back.emit(ir.Write(shadow, *indices, total))
        elif isinstance(statement, ir.Write):
            whole, *indices, stored = statement.args
            if active.holds_floats(whole):
                cotangent = back.bind(ir.Read(shadow := active.twin(whole), indices))  # type: ignore[arg-type]
                self.give(back, stored, Term(cotangent, True))
                back.emit(ir.Write(shadow, *indices, zero(stored.type)))
        elif isinstance(value, ir.View) and value.method in ("copied", "add"):
            ends: list[Any] = [value.args[0], var] if var else value.args[::-1]
            if all(map(active.holds_floats, ends)):
                back.view("add", *map(active.twin, ends))
        else:
            return super().statement(statement, ahead, back, later)
        return ahead.block.append(statement)


class _Launch:
    def __init__(self, host: HostReverser, launch: ir.Launch, ahead: Code, back: Backward) -> None:
        self.host, self.launch, self.ahead, self.back = host, launch, ahead, back
        self.active, self.entry = host.active, launch.entry
        self.library = back.library.within(launch.entry)
        self.totals, host.totals = host.totals, {}
        self.given: dict[Any, Any] = dict(zip(launch.entry.arrays, launch.arrays, strict=True))
        self.written = {x for x in entry_access(self.entry).written if x in self.given}
        self.changing = {x for x, y in self.given.items() if y in host.overwrites[launch]}
        """The arrays that it writes, and those that may share memory with them."""
        self.loads: list[Any] = []
        """The statements that read those."""
        for statement in ir.statements(self.entry.body):
            value = next(iter(statement.args), None)
            if isinstance(value, ir.Load) and value.array in self.changing:
                self.loads.append(statement)
            for node in inside(value) if isinstance(value, ir.Call) else ():
                if isinstance(node, ir.Load) and node.array in self.changing:
                    raise refusal(
                        statement.span,
                        f"`{value.function.name}` has a rule, and reads `{node.array.name}`, which "  # type: ignore[union-attr]
                        "this loop writes",
                        "Pass it the elements that it needs.",
                    )

    def run(self, later: set[Any]) -> None:
        if not (self.totals or any(map(self.active.holds_floats, self.written))):
            return self.ahead.block.append(self.launch)
        taped, tape = self.needed_loads(), None
        if taped:
            rows = self.rows(taped)
            tape = array_by_thread(self.ahead, self.launch, "tape", tapes.element_for(taped), rows)
        backward, sums = self.backward(taped, tape)
        if tape:
            array = pass_array(self.launch, *tape)
            tapes.write_tape(self.entry, taped, array, self.library)
        count = len(backward.args) - len(backward.arrays)
        copies = {
            x: self.ahead.view("saved", x) for x in dict.fromkeys(backward.arrays) if x in later
        }
        backward.args[count:] = [copies.get(each, each) for each in backward.arrays]
        self.ahead.block.append(self.launch)
        self.within_limits(backward)
        for number, (param, arg) in enumerate(sums):
            total = ir.Total(number, derived_name(param), ops.ADD, param.type)
            self.host.give(self.back, arg, Term(self.back.bind(total, total.name), True))

    def needed_loads(self) -> list[Any]:
        """Those whose values a backward launch reads, which a trial shows."""
        if not self.loads:
            return []
        trial, _ = self.backward(self.loads, None)
        names = {each.name for each in trial.entry.arrays}
        return [each for k, each in enumerate(self.loads) if f"tape {k}" in names]

    def rows(self, loads: list[Any]) -> ir.Expr:
        if not tapes.in_loops(self.entry, loads):
            return ir.integer(len(tapes.words_of(loads)))
        (counting,), ahead = duplicate([self.launch]), self.ahead
        entry = counting.entry
        twins = dict(zip(ir.statements(self.entry.body), ir.statements(entry.body), strict=True))
        number = 1 + max([-1, *(getattr(each, "number", -1) for each in twins)])
        prune(
            [counting],
            [tapes.count_rows(entry, [twins[x] for x in loads], self.library, number)],
            self.active.flow,
        )
        entry.name += "_count"
        written = entry_access(entry).written
        pairs = zip(entry.arrays, counting.arrays, strict=True)
        copies = [(y, ahead.view("saved", y)) for x, y in pairs if x in written]
        ahead.block.append(counting)
        rows = ahead.bind(ir.Total(number, "rows", MAX, I32), "rows")
        for pair in copies:
            ahead.view("restore", *pair)
        return ahead.op(MAX, rows, 0)

    def backward(self, taped: list[Any], tape: Any) -> tuple[ir.Launch, list[Any]]:
        """Gives its launch, and for each of its totals a parameter with the host's value."""
        host, active = self.host, self.active
        made: dict[Any, Any] = {x: x for x in self.launch.args if isinstance(x, ir.Var)}
        launch = ir.clone(self.launch, made)
        entry, reverser = launch.entry, DeviceReverser(active, host.of_call, host.of_loop)
        active.follow(made)
        twins = dict(zip(ir.statements(self.entry.body), ir.statements(entry.body), strict=True))
        entry.name, entry.comment = f"{entry.name}_backward", ""
        pairs = [(x, y) for x, y in zip(entry.params, launch.args[1:], strict=False) if x in active]

        arrays = [pass_array(launch, *tape)] * len(taped) if tape else []
        for k, load in enumerate([] if tape else taped):
            handle = ir.Var(f"tape {k}", array_of(tapes.element_for([load]), 2))
            arrays.append(pass_array(launch, handle, [ir.integer(0)] * 2))
        by_load = dict(zip(map(twins.__getitem__, taped), arrays, strict=True))
        reverser.origins = tapes.read_tape(entry, by_load, self.library)
        for load in (twins[each] for each in self.loads if each not in taped):
            reverser.origins[load], load.args = load.args[0], [zero(load.var.type)]  # type: ignore[attr-defined,assignment]
        for number, term in self.totals.items():
            param = ir.Var(getattr(term.value, "name", "d_total"), term.value.type, named=True)
            launch.args.insert(1, term.value)
            entry.params.insert(0, param)
            reverser.totals[number] = term._replace(value=param)
        shared = (x for x in ir.accesses([entry.body]) if x.array.memory.space == "workgroup")
        reverser.reads_back = bool(self.loads)
        reverser.mirrors_helpers = bool(self.loads) or any(
            x.array in active.shadows for x in shared
        )
        reverser.unmasked = {
            made[x] for x in self.written if active.node(x) not in active.read_again
        }
        reverser.written_once = {made[x] for x in self.written if self.is_first_write(x)}

        back = Backward(self.library, owned_by(entry.body), None, False)
        forward = reverser.block(entry.body, back, set())
        back.span, sums = entry.loop, list[Any]()
        for param, arg in pairs:
            if total := back.take(param):
                back.emit(ir.Accumulate(len(sums), ops.ADD, total.value))
                sums.append((param, arg))
        reverser.start(start := Code(self.library, entry.loop), forward + back.block)
        named = max(
            k for k, each in enumerate([None, *forward]) if not k or type(each) is ir.Identify
        )
        forward[named:named] = start.block
        entry.body = [*forward, ir.Comment("Backward."), *back.block]
        shadows = set(active.shadows.values())
        roots = [x for x in ir.statements(back.block) if _is_output(x, shadows)]
        prune([launch], [launch, *roots])
        return launch, sums

    def is_first_write(self, array: ir.Array) -> bool:
        handle = self.given[array]
        alone = self.changing == self.written and list(self.given.values()).count(handle) == 1
        alone = alone and all(self.given[x] in self.host.first_writers for x in self.written)
        return (
            alone
            and self.host.first_writers[handle] is self.launch
            and is_stored_once(self.entry.body, array)
        )

    def within_limits(self, launch: ir.Launch) -> None:
        """Emit several launches, each for some of the shadows, if one would bind too many."""
        arrays, back = launch.entry.arrays, self.back
        if len(arrays) <= MOST_ARRAYS:
            return back.block.append(launch)
        written = entry_access(launch.entry).written
        outputs = [k for k, x in enumerate(arrays) if x in written]
        stored = {x.array for x in ir.statements(self.entry.body) if isinstance(x, ir.Store)}
        # Then each launch has to change the shadows that it reads, and the next needs the old ones.
        repeats = self.loads or not all(
            is_stored_once(self.entry.body, x) for x in stored & self.written
        )
        shadows = {self.active.shadows.get(self.given[x]) for x in self.changing}
        read = [k for k in outputs if launch.arrays[k] in shadows]

        def part(chosen: list[int], last: bool) -> ir.Launch:
            (copy,) = duplicate([launch])
            own = {copy.entry.arrays[k] for k in chosen + read * bool(last or repeats)}
            roots = [x for x in ir.statements(copy.entry.body) if _is_output(x, own, last)]
            others = set(copy.entry.arrays) - own
            ir.remove(copy.entry.body, lambda x: isinstance(x, ir.Store) and x.array in others)
            prune([copy], [copy, *roots])
            return copy

        groups: list[list[int]] = [[]]
        for k in (k for k in outputs if k not in read):
            if len(part([*groups[-1], k], len(groups) == 1).arrays) > MOST_ARRAYS:
                groups.append([])
            groups[-1].append(k)
        changed = [launch.arrays[k] for k in read] if repeats and groups[1:] else []
        copies = [(each, back.view("saved", each)) for each in dict.fromkeys(changed)]
        for group in groups[1:]:
            back.block.append(part(group, False))
            for pair in copies:
                back.view("restore", *pair)
        return back.block.append(part(groups[0], True))


def _is_output(statement: Any, shadows: Container[Any], with_sums: bool = True) -> bool:
    if isinstance(statement, ir.Accumulate):
        return with_sums
    node: Any = statement.args[0] if isinstance(statement, ir.Eval) else statement
    writes = isinstance(node, (ir.Store, ir.Update, ir.Atomic))
    return writes and node.array in shadows and node.array.memory.space == "storage"
