"""`from_module`: a model as a kernel, by way of `torch.export`."""

from __future__ import annotations

import collections
import functools
import warnings
from collections.abc import Iterator, Mapping
from typing import Any, TypeVar

import torch
from torch.export.graph_signature import OutputKind
from torch.fx import Node

from .. import ArrayND, language
from ..jit.kernel import Kernel
from ..jit.launch import reuses_shaders
from ..runtime.contexts import setting
from ._calls import fake_of
from ._decompositions import decompositions
from ._graphs import Lowering, viewed
from ._progress import reporting
from ._source import Source
from ._values import DTYPES, SYMBOLIC, Constant, Step, Variable, held, number
from ._weights import uploaded

T = TypeVar("T")


class _Model(Kernel[Any]):
    has_free_sizes: bool
    parts: list[Kernel]
    """The kernels that it calls, until its first call is over."""

    def _call(self, args: Any, keywords: dict[str, Any]) -> Any:
        parts, self.parts = self.parts, []
        with reporting(self.__name__, parts), setting(reuses_shaders, self.has_free_sizes):
            return super()._call(args, keywords)


@functools.cache
def _of_rank(count: int) -> Any:
    class Ranked(ArrayND[T]):
        rank = count

    return Ranked


def as_stored(value: Any, fake: Any, steps: list[Step], copies: bool = False) -> Any:
    """A result in the dtype that PyTorch has for it."""
    if not isinstance(value, Variable | Constant):
        return number("size", value)
    stored = DTYPES[value.fake.dtype] if value.is_half else held(value.fake.dtype)
    if stored == DTYPES[fake.dtype] and not copies:
        return value
    step = Step("result", [result := Variable(value.name, fake)])
    steps.append(
        step.assign(result, f"aten._to_copy({step.text(value, False)}, {DTYPES[fake.dtype]})")
    )
    return result


def _exported(model: Any, examples: Any, dynamic_shapes: Any) -> Any:
    if not isinstance(model, torch.nn.Module):
        raise TypeError(f"`from_module` takes a torch.nn.Module, not {type(model).__name__}")
    keywords = dict(examples) if isinstance(examples, Mapping) else {}
    args = (
        () if keywords else tuple(examples) if isinstance(examples, (tuple, list)) else (examples,)
    )
    with torch.no_grad(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*LeafSpec", FutureWarning)  # PyTorch's own use of it
        program = torch.export.export(model, args, keywords, dynamic_shapes=dynamic_shapes)
        return program.run_decompositions(decompositions(torch.export.default_decompositions()))


def _checks(source: Source, inputs: list[Any], program: Any, lowering: Lowering) -> Iterator[str]:
    """Lines that give each symbol its value, and refuse sizes that the graph is not made for."""
    known, later = set[str](), []
    for each in inputs:
        name = source.name(each)
        shown = ", ".join(number("", n).text for n in each.fake.shape) + "," * (each.fake.ndim == 1)
        for axis, length in enumerate(each.fake.shape):
            own = number("", length)
            if own.text in own.symbols - known:
                known.add(own.text)
                yield f"{own.text} = {name}.shape[{axis}]"
            elif len(own.symbols - known) == 1:  # a multiple of one, plus a number
                (symbol,), expr = length.node.expr.free_symbols, length.node.expr
                known.add(str(symbol))
                start, factor = expr.subs(symbol, 0), expr.coeff(symbol)
                yield f"{symbol} = ({name}.shape[{axis}] - {start}) // {factor}"
        later.append(f"if {name}.shape != ({shown}):")
        wanted = "".join(f"{{{number('', n).text}}}, " for n in each.fake.shape).removesuffix(
            " " if each.fake.ndim == 1 else ", "
        )
        text = (
            f"`{name}` must have the shape ({wanted}), not {{{name}.shape}}; see `dynamic_shapes`"
        )
        later.append(f"    raise ValueError(f{text!r})")
    yield from later
    for symbol, bounds in program.range_constraints.items():
        if str(symbol) in known:  # PyTorch traces sizes of 0 and 1 as it does any other
            low, high = (
                int(bounds.lower) if bounds.lower > 2 else 0,
                int(min(bounds.upper, 2**31 - 1)),
            )
            yield f"if not {low} <= {symbol} <= {high}:"
            text = f"a size of {{{symbol}}} is outside its range, {low} to {high}"
            yield f"    raise ValueError(f{text!r})"
    for test in (number("", each).text for each in lowering.checks if isinstance(each, SYMBOLIC)):
        yield f"if not ({test}):"
        yield f"    raise ValueError({f'the sizes must meet {test}'!r})"


def _structure(spec: Any, texts: Iterator[str], scope: dict[str, Any]) -> str:
    """A dictionary or a dataclass becomes a named tuple."""
    if spec.is_leaf():
        return next(texts)
    children = spec.children() if hasattr(spec, "children") else spec.children_specs
    items = "".join(f"{_structure(each, texts, scope)}, " for each in children)
    names = getattr(spec.context, "_fields", spec.context)
    names = names[0] if isinstance(names, list) and names and isinstance(names[0], list) else names
    if not (isinstance(names, (list, tuple)) and len(names) == len(children) > 0):
        return f"({items})"
    scope[name := f"Output{len(scope)}"] = collections.namedtuple(
        "Output", list(map(str, names)), rename=True
    )
    return f"{name}({items})"


def _outputs(program: Any, nodes: Mapping[Node, Any], lowering: Lowering) -> Any:
    """All steps, the results, and the new value of each input or buffer that changes."""
    steps, results, updates = list(lowering.steps.values()), list[Any](), {}
    by_name = {x.target or node.name: lowering.values[node] for node, x in nodes.items()}
    specs = program.graph_signature.output_specs
    stale = [by_name[x.target] for x in specs if x.kind is not OutputKind.USER_OUTPUT]
    for node, spec in zip(program.graph.output_node().args[0], specs, strict=True):
        value = lowering.value_of(node)
        is_result = spec.kind is OutputKind.USER_OUTPUT
        base = node
        while isinstance(base, Node) and viewed(base):
            base = viewed(base)
        is_old = any(lowering.values.get(base) is x for x in stale)  # an update overwrites it
        is_shared = isinstance(value, Constant) or any(value is x for x in results)
        own = as_stored(value, fake_of(node), steps, is_old or (is_result and is_shared))
        if is_result:
            results.append(own)
        else:
            updates[by_name[spec.target]] = own
    return steps, results, updates


def from_module(model: Any, example_inputs: Any, dynamic_shapes: Any = None) -> Kernel[Any]:
    """A model's inference as one kernel, with a snapshot of its weights on the current device.

    `example_inputs` is a tensor, a tuple of arguments, or a dictionary of keyword arguments. The
    kernel takes their tensors, in order. Their sizes are fixed, but for those that `dynamic_shapes`
    frees, as in `torch.export.export`. An operator that is missing raises `NotImplementedError`.
    """
    program = _exported(model, example_inputs, dynamic_shapes)
    graph, signature = program.graph, program.graph_signature
    tensors = {**program.state_dict, **program.constants}
    nodes = dict(zip(graph.find_nodes(op="placeholder"), signature.input_specs, strict=True))
    changed = {x.target for x in signature.output_specs if x.kind is not OutputKind.USER_OUTPUT}
    stored = {node: x.target for node, x in nodes.items() if x.target in tensors}
    firsts: dict[Any, Any] = {}
    for node, name in stored.items():  # tied weights are one
        own = tensors[name]
        if name not in changed and own.numel():
            first = firsts.setdefault((own.data_ptr(), own.shape, own.stride(), own.dtype), node)
            if first is not node:
                node.replace_all_uses_with(first)
    lowering = Lowering(graph, {node: name for node, name in stored.items() if name not in changed})
    if lowering.missing:
        names = ", ".join(dict.fromkeys(lowering.missing.values()))
        hint = "; call `model.eval()` first" if model.training else ""
        raise NotImplementedError(f"pywgsl has no rule for {names}{hint}")

    steps, results, updates = _outputs(program, nodes, lowering)
    inputs = [lowering.values[x] for x in nodes if x not in stored]
    sizes = [x for x in inputs if isinstance(x, SYMBOLIC)]
    inputs = [x for x in inputs if isinstance(x, Variable)]
    symbols = [str(x) for x in program.range_constraints]
    source = Source(steps, [*results, *updates.values()], symbols)
    scope: dict[str, Any] = {}
    params = [source.name(x) for x in inputs] + [number("", x).text for x in sizes]
    body = [*_checks(source, inputs, program, lowering), *source.calls()]
    body += (f"{source.name(x)}[...] = {source.name(y)}" for x, y in updates.items())
    returned = _structure(program.call_spec.out_spec, map(source.name, results), scope)
    body.append(f"return {returned}")

    weights = {lowering.values[node]: tensors[name] for node, name in stored.items()}
    with torch.no_grad():
        for value in source.names:
            if isinstance(value, Constant):
                scope[source.names[value]] = uploaded(value.value(dict(weights)))
            elif value in weights:
                scope[source.names[value]] = uploaded(weights[value])
    function, parts = source.compiled(type(model).__name__, params, body, scope)
    kinds = (_of_rank(x.fake.ndim)[getattr(language, DTYPES[x.fake.dtype], bool)] for x in inputs)
    function.__annotations__ = dict(zip(params, [*kinds, *[int] * len(sizes)], strict=True))
    function.__doc__ = f"The forward pass of {type(model).__name__}."
    kernel = _Model(function, {})
    kernel.parts, kernel.has_free_sizes = parts, bool(symbols)
    return kernel
