"""The derivatives of whole functions, and of calls.

A pullback of host code is never differentiated itself, since it keeps checkpoints. It gets a rule
instead, which is the pullback of the original's pushforward.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from ... import ir
from ...analysis.flow import Flow, everywhere, holds_arrays, is_array
from ...analysis.overwrites import overwrites
from ...language.datatypes import StructType, array_of, has_derivative
from ...stdlib import gradients
from ..inlining import expand_calls
from ..pruning import prune
from . import normal
from .activity import Activity
from .code import (
    Code,
    Library,
    Mask,
    assembled,
    derived_name,
    duplicate,
    refusal,
    rename,
    result_types,
    shadow_type,
    zero,
)
from .device import DeviceReverser
from .forward import Forward
from .host import HostReverser
from .loops import reverse_loop
from .products import unfold_reductions
from .reverse import Backward, owned_by
from .rules import Term


class Rule(NamedTuple):
    """`backward(function, wanted)` takes the cotangents, the results and the arguments.

    There is a cotangent for each result that has floats, and it gives a gradient for each wanted
    argument. With None, the function's results count as constants.
    """

    backward: Callable[[ir.Function, Mask], ir.Function] | None
    is_derived: bool = False


def floats_among(types: Sequence[Any]) -> Mask:
    return tuple(map(has_derivative, types))


def _chosen(items: Sequence[Any], mask: Sequence[bool]) -> list[Any]:
    return list(itertools.compress(items, mask))


def _like(var: Any) -> ir.Var:
    return ir.Var(var.name, var.type, var.named)


def _derivative_of(var: Any, name: str = "result") -> ir.Var:
    named = getattr(var, "named", False)
    return ir.Var(derived_name(var) if named else f"d_{name}", shadow_type(var.type), True)


class _Opened:
    """A function's body, with no `return`. It leaves its arguments unchanged."""

    def __init__(self, function: ir.Function, wrt: Mask, library: Library) -> None:
        self.function, self.code = function, Code(library, function.span)
        self.params = list(map(_like, function.params))
        self.start, self.copies = self.code.nested(), dict[Any, ir.Var]()
        self.results: list[Any] = self.code.call(function, self.params)
        if not (function.rule or function.wgsl):
            expand_calls(self.code.block, duplicate)
        normal.normalise(self.code)
        self.chosen = _chosen(self.params, wrt)
        if unfold_reductions(self.code.block, self.activity(self.results), library):
            normal.normalise(self.code)

    def activity(self, results: Sequence[Any]) -> Activity:
        return Activity(
            self.code.block, self.chosen, [x for x in results if has_derivative(x.type)]
        )

    def copy_written(self) -> list[ir.Var]:
        """Gives the parameters, with a copy in place of each array that the body changes."""
        written = set().union(*overwrites(self.code.block).values())
        outer = list(map(_like, self.params))
        for given, own in zip(outer, self.params, strict=True):
            value = self.start.view("copied", given, True) if own in written else given
            self.start.emit(ir.Assign(own, value))
        return outer


def unchanging(function: ir.Function, wrt: Mask, library: Library) -> ir.Function:
    """The function itself, on copies of the arrays that it writes."""
    opened = _Opened(function, wrt, library)
    params = opened.copy_written()
    opened.code.block[:0] = opened.start.block
    return _finished(function.name, params, opened.code, opened.results, function)


def pushforward(function: ir.Function, wrt: Mask, library: Library) -> ir.Function:
    """Takes the arguments, and a tangent for each of `wrt`. Gives results, then their tangents."""
    opened = _Opened(function, wrt, library)
    code, start, active = opened.code, opened.start, opened.activity(opened.results)
    params, tangents = opened.copy_written(), list(map(_derivative_of, opened.chosen))
    forward = Forward(active, _call_forward, _transposed)
    given = dict(zip(opened.chosen, tangents, strict=True))
    written = set().union(*overwrites(code.block).values())
    viewed = {
        active.node(x.args[0])
        for x in ir.expressions(code.block)
        if getattr(x, "method", "") in ("reshape", "view")
    }
    for param in opened.params:
        if not (own := forward.tangent(param)):
            continue
        value = given.get(param)
        if is_array(param) and (not value or param in written or active.node(param) in viewed):
            zeros = start.zeros_like(param)
            if value:
                start.view("add", zeros, value)
            value = zeros
        start.emit(ir.Assign(own, value or zero(param.type)))
    active.cast_shadows(code, zeroed=False)
    forward.block(code.block, library)
    floats = [each for each in opened.results if has_derivative(each.type)]
    found = [forward.tangent(each) or _zeros(code, each) for each in floats]
    code.block[:0] = start.block
    return _finished(
        f"{function.name}_jvp", [*params, *tangents], code, [*opened.results, *found], function
    )


def _zeros(code: Code, like: Any) -> ir.Expr:
    return (
        code.zeros_like(like)
        if is_array(like)
        else code.bind(zero(like.type), derived_name(like), True)
    )


def pullback(
    function: ir.Function,
    wrt: Mask,
    seeded: Mask,
    library: Library,
    values: bool = True,
    masked: bool = False,
    quiet: bool = True,
) -> ir.Function:
    """Takes the arguments, and a cotangent for each `seeded` result.

    Gives the results if `values`, and then a gradient for each of `wrt`. If `masked`, a cotangent
    may come from a branch that was not taken. If `quiet`, it prints nothing.
    """
    opened = _Opened(function, wrt, library)
    code, start, results = opened.code, opened.start, opened.results
    normal.remove_jumps(code.block)
    normal.assign_once(code.block, set(opened.params), results)
    flow = Flow(code.block)
    acting = [x for x in flow.acting if not (quiet and isinstance(x, ir.Print))]
    prune(code.block, [*acting, *_wholes(flow, results)])
    outputs = _chosen(results, seeded)
    _refuse_atomics(code.block, outputs)
    active, params = opened.activity(outputs), opened.copy_written()
    hooks = active, _call_backward, reverse_loop
    reverser = (
        DeviceReverser(*hooks) if library.size is not None else HostReverser(code.block, *hooks)
    )
    for param in filter(active.needs_shadow, opened.params):
        start.emit(ir.Assign(active.twin(param), start.zeros_like(param)))
    active.cast_shadows(code)

    back = Backward(library, owned_by(code.block), None, False)
    back.span, cotangents = function.span, list(map(_derivative_of, outputs))
    for result, cotangent in zip(outputs, cotangents, strict=True):
        if not is_array(result):
            reverser.give(back, result, Term(cotangent, masked))
        elif active.holds_floats(result):
            back.view("add", active.twin(result), cotangent)
    code.block = reverser.block(code.block, back, set())
    restored = {active.node(each) for each in reverser.restored if isinstance(each, ir.Var)}
    kept = [code.view("copied", x, True) if active.node(x) in restored else x for x in results]
    found = [_gradient(each, active, back) for each in opened.chosen]
    reverser.start(start, code.block + back.block)
    comment = [ir.Comment("Backward.")] * (library.size is not None)
    code.block = [*start.block, *code.block, *comment, *back.block]
    returned = [*kept * values, *found]
    for k, each in enumerate(returned):
        if is_array(each):
            others = (x for x in (*params, *cotangents, *returned[:k]) if is_array(x))
            returned[k] = code.view("unshared", each, *others) if k < len(kept) * values else each
    made = _finished(f"{function.name}_backward", [*params, *cotangents], code, returned, function)
    if library.size is None and (holds_arrays(made) or not normal.stays_a_call(made)):
        made.rule = Rule(lambda _, x: _second(function, wrt, seeded, values, x, library), True)
    return made


def _wholes(flow: Flow, values: Sequence[Any]) -> list[Any]:
    return [*values, *(flow.contents(each) for each in values if is_array(each))]


def _gradient(param: ir.Var, active: Activity, back: Backward) -> ir.Expr:
    if active.needs_shadow(param):
        return active.twin(param)
    term = None if is_array(param) else back.take(param)
    return term.value if term else _zeros(back, param)


def _refuse_atomics(body: ir.Block, results: Sequence[Any]) -> None:
    flow = Flow(body)
    needed = flow.needed_by(_wholes(flow, results))
    for each in everywhere(body):
        if isinstance(each, ir.Assign) and isinstance(atomic := each.args[0], ir.Atomic):
            if each.var in needed:
                raise refusal(
                    each.span,
                    f"the result of `atomic_{atomic.kind}` depends on the order of the threads, so "
                    "nothing that depends on it has a gradient",
                    "Compute it before the function that is differentiated, and pass it in.",
                )


def _finished(
    name: str, params: list[ir.Var], code: Code, results: list[Any], like: ir.Function
) -> ir.Function:
    function = assembled(name, params, code, results, like)
    flow, body = Flow(function.body), function.body
    prune(body, flow.acting)
    _skip_copies(body)
    for block in ir.blocks(body):
        block[:] = [x for each in block for x in _written_out(each, code.library)]
    normal.restore_plain_loads(body)
    normal.tidy(body)
    for launch in (each for each in ir.statements(body) if isinstance(each, ir.Launch)):
        normal.share_inputs(launch.entry, {})
        launch.entry.parted = normal.parted_arrays(launch.entry)
    return function


def _skip_copies(body: ir.Block) -> None:
    """A new shadow that is only given a cotangent, and then read by launches, can be that."""
    flow, counts = Flow(body), ir.assignments(body)
    others = (x for x in ir.statements(body) if not isinstance(x, (ir.Launch, ir.Eval)))
    made = [x for x in body if type(x) is ir.Alloc or _method(x) == "zeroed"]
    unviewed = {x.var for x in made} - set(ir.variables(y for x in others for y in x.args))  # type: ignore[attr-defined]
    for add in [each for each in body if _method(each) == "add"]:
        total, part = ir.variables(add.args[0].args)
        writers = [flow.needs[flow.contents(each)] for each in (total, part)]
        if total in unviewed and counts[total] == 1 and writers == [[add], []]:
            if total not in ir.expressions(body[: body.index(add)]):
                body[:] = (x for x in body if x is not add and getattr(x, "var", 0) is not total)
                rename(body, {total: part})


def _method(statement: ir.Stmt) -> str:
    """That of the view which it evaluates, if any."""
    return getattr(next(iter(statement.args), None), "method", "")


def _written_out(statement: ir.Stmt, library: Library) -> ir.Block:
    """The sum of two arrays as launches."""
    if _method(statement) != "add":
        return [statement]
    code = Code(library, statement.span)

    def add(*arrays: Any) -> None:
        if not isinstance(element := arrays[0].type.element, StructType):
            function = library.function(gradients.add_gradient, *(x.type for x in arrays))
            for launch in (each for each in function.body if isinstance(each, ir.Launch)):
                for array in launch.entry.arrays:
                    array.collects = True
            code.inline(function, arrays)
            return
        for name, field in element.fields.items():
            if has_derivative(field.type):
                type = array_of(field.type, arrays[0].type.rank)
                add(*(code.view("field", each, name, type=type) for each in arrays))

    add(*statement.args[0].args)
    return code.block


def _cotangents(code: Code, results: Sequence[Any], given: Sequence[Any]) -> list[ir.Expr]:
    """With zeros where none is given."""
    pairs = zip(results, given, strict=True)
    return [value or _zeros(code, each) for each, value in pairs if has_derivative(each.type)]


def _call_backward(
    code: Code, function: ir.Function, args: Any, results: Any, terms: Any, wanted: Mask
) -> list[ir.Expr]:
    given = [term.value if term else None for term in terms]
    if function.rule:
        rule = function.rule.backward(function, wanted)
        return code.inline(rule, [*_cotangents(code, results, given), *results, *args])
    seeded, masked = tuple(map(bool, terms)), any(term and term.masked for term in terms)
    made, key = code.library.made, (function, wanted, seeded, masked)
    if key not in made:
        made[key] = pullback(function, wanted, seeded, code.library, values=False, masked=masked)
    return list(code.call(made[key], [*args, *filter(None, given)]))


def _call_forward(code: Code, call: ir.Call, results: list[Any], tangents: list[Any]) -> list[Any]:
    function, wanted, given = (
        call.function,
        tuple(map(bool, tangents)),
        list(filter(None, tangents)),
    )
    if not given:
        return [None] * len(results)
    if function.rule:
        rule = function.rule.backward(function, wanted)
        found = _transposed(code, rule, [*results, *call.args], given)
    else:
        made, key = code.library.made, (function, wanted)
        if key not in made:
            made[key] = pushforward(function, wanted, code.library)
        found = code.call(made[key], [*call.args, *given])[len(results) :]
    remaining = iter(found)
    return [next(remaining) if has_derivative(each.type) else None for each in results]


def _transposed(code: Code, rule: ir.Function, args: list[Any], tangents: list[Any]) -> list[Any]:
    """Forward mode from a backward rule, which is linear in its cotangents: the rule's pullback.

    `args` are the results and the arguments.
    """
    library, count = code.library, len(rule.params) - len(args)
    linear, seeded = (True,) * count + (False,) * len(args), (True,) * len(tangents)
    params = [*map(_like, rule.params[count:]), *(ir.Var("tangent", x.type) for x in tangents)]
    body = code.nested()
    zeros = [_zeros(body, each) for each in params if has_derivative(each.type)][:count]
    found = body.inline(pullback(rule, linear, seeded, library, values=False), [*zeros, *params])
    function = assembled(f"{rule.name}_transposed", params, body, found, rule)
    if not holds_arrays(function):
        return code.inline(function, [*args, *tangents])

    def backward(_: ir.Function, wanted: Mask) -> ir.Function:
        """The rule itself for the tangents, and its pullback for the rest."""
        own, chosen = code.nested(), wanted[: len(args)]
        cotangents, given = list(map(_derivative_of, found)), list(map(_like, params))
        derived = pullback(rule, (False,) * count + chosen, seeded, library)
        values = own.call(derived, [*cotangents, *given])
        parts = [*values[len(tangents) :], *_chosen(values, wanted[len(args) :])]
        return assembled(rule.name, [*cotangents, *map(_like, found), *given], own, parts, rule)

    function.rule = Rule(backward, True)
    return list(code.call(function, [*args, *tangents]))


def _second(
    function: ir.Function, wrt: Mask, seeded: Mask, values: bool, wanted: Mask, library: Library
) -> ir.Function:
    """The rule of a pullback. What meets its gradients is a tangent for the function."""
    code, count, types = Code(library, function.span), len(function.params), result_types(function)
    floats, params = floats_among(types), list(map(_like, function.params))
    results = [ir.Var("result", each) for each in types]
    first = list(map(_derivative_of, _chosen(results, seeded)))
    for_values = list(map(_derivative_of, _chosen(results, floats))) * values
    tangents = list(map(_derivative_of, _chosen(params, wrt)))
    inner = _chosen(seeded, floats)
    derived = pullback(
        pushforward(function, wrt, library),
        wanted[:count] + (False,) * len(tangents),
        (*(x and values for x in floats), *inner),
        library,
    )
    found = code.call(derived, [*params, *tangents, *for_values, *first])[len(types) :]
    parts = [*found[len(inner) :], *_chosen(_chosen(found, inner), wanted[count:])]
    given = [*for_values, *tangents, *results * values, *map(_like, tangents), *params, *first]
    return assembled(f"{function.name}_second", given, code, parts, function)
