"""The back end for `torch.compile`. Each stretch of operators that have rules is one program."""

from __future__ import annotations

import collections
import itertools
import math
import warnings
import weakref
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from torch._dynamo.backends.common import aot_autograd
from torch.fx import Graph, GraphModule, Node
from torch.fx.node import map_arg

from .. import DeviceArray, current_device
from ..jit.kernel import Kernel
from ..jit.launch import reuses_shaders
from ..runtime.contexts import setting
from ..runtime.tensors import as_tensor
from ._calls import fake_of, operator_of
from ._decompositions import decompositions
from ._graphs import Lowering, viewed
from ._modules import as_stored
from ._progress import reporting
from ._source import Source
from ._values import SYMBOLIC, Constant, Step, Variable, leaves, number
from ._weights import Weights, uploaded


class _Program:
    """Some steps, from the tensors and sizes that they need to the nodes that others do."""

    def __init__(
        self, name: str, steps: list[Step], outputs: list[Node], lowering: Lowering
    ) -> None:
        results = [as_stored(lowering.values[x], fake_of(x), steps) for x in outputs]
        made = {x for step in steps for x in step.results}
        symbols = {s for step in steps for x in step.values for s in getattr(x, "symbols", ())}
        source = Source(steps, results, sorted(symbols))
        body = [*source.calls(), f"return {''.join(f'{source.name(x)}, ' for x in results)}"]
        self.inputs = [x for x in source.names if isinstance(x, Variable) and x not in made]
        self.outputs, self.constants, self.symbols = (
            outputs,
            source.constants,
            sorted(source.symbols),
        )
        params = [*map(source.name, (*self.inputs, *self.constants)), *self.symbols]
        function, self._parts = source.compiled(name, params, body, {})
        self._has_free_sizes = any(isinstance(x.fake.numel(), SYMBOLIC) for x in self.inputs)
        self.kernel: Kernel[Any] = Kernel(function, {})

    def __call__(self, *args: Any) -> list[torch.Tensor]:
        parts, self._parts = self._parts, []
        with reporting(self.kernel.__name__, parts), setting(reuses_shaders, self._has_free_sizes):
            arrays = self.kernel(*args)
        return [
            _like(as_tensor(x.numpy()), fake_of(y))
            for x, y in zip(arrays, self.outputs, strict=True)
        ]


def _like(tensor: torch.Tensor, fake: torch.Tensor) -> torch.Tensor:
    """With its axes in the order that the graph has for them, on which views of it may rely."""
    steps = [x.node.hint or 0 if isinstance(x, torch.SymInt) else x for x in fake.stride()]
    order = sorted(range(fake.ndim), key=lambda axis: -steps[axis])
    back = sorted(range(fake.ndim), key=order.__getitem__)
    return tensor.permute(order).contiguous().permute(back).to(fake.device)


class _Host:
    """What one call has on the host. Indexing it with a node gives that node's value."""

    def __init__(self, lowering: Lowering, weights: dict[Constant, torch.Tensor]) -> None:
        self._values, self._weights = lowering.values, weights
        self.known: dict[Node | Variable, Any] = {}
        self.symbols: dict[str, Any] = {"math": math}

    def note(self, node: Node, found: Any) -> None:
        self.known[node] = found
        if isinstance(variable := self._values[node], Variable):
            if found.dtype == variable.fake.dtype:  # a cast that was dropped has rounded it
                self.known[variable] = found
        for fake, real in zip(leaves(fake_of(node)), leaves(found), strict=False):
            is_tensor = isinstance(fake, torch.Tensor)
            for own, size in (
                zip(fake.shape, real.shape, strict=True) if is_tensor else [(fake, real)]
            ):
                if isinstance(own, SYMBOLIC):
                    self.symbols[str(own.node.expr)] = size

    def run(self, node: Any) -> Any:
        if node.op == "get_attr":  # a branch of `torch.cond`, say
            return getattr(node.graph.owning_module, node.target)
        args, keywords = map_arg((node.args, node.kwargs), self.__getitem__)
        return node.target(*args, **keywords)

    def __getitem__(self, node: Node) -> Any:
        if node in self.known:
            return self.known[node]
        if isinstance(value := self._values[node], Constant):
            return value.value(dict(self._weights))
        if isinstance(value, (*SYMBOLIC, int, float)):
            return eval(number("", value).text, self.symbols)
        return (
            self.known[value]
            if isinstance(value, Variable) and not viewed(node)
            else self.run(node)
        )

    def on_device(self, variable: Variable) -> DeviceArray:
        tensor = self.known[variable]
        return uploaded(
            tensor.float() if tensor.is_floating_point() and not variable.is_half else tensor
        )


def _needed_on_host(graph: Graph, lowering: Lowering) -> set[Node]:
    """Results that share memory, with each other or an input, are views that PyTorch takes."""

    def root(node: Node) -> Node:
        return root(source) if (source := viewed(node)) and source in lowering.values else node

    results = graph.output_node().all_input_nodes
    roots = collections.Counter(map(root, results))
    own = (root(x) if roots[root(x)] > 1 or root(x) not in lowering.steps else x for x in results)
    given = {x for user in lowering.missing for x in user.all_input_nodes}
    strided = (x for x in lowering.missing if operator_of(x).startswith("as_strided"))
    whole = {root(x.all_input_nodes[0]) for x in strided}  # it reads the memory behind a view
    return {root(x) if root(x) in whole else x for x in (*own, *given)}


def _scalars(graph: Graph, lowering: Lowering) -> set[Node]:
    """Dynamo's float64 arithmetic on Python's numbers. Done first, it cuts no program in two."""
    plain, found = set[Node](), set[Node]()
    for node in graph.nodes:
        if getattr(fake_of(node), "ndim", 0) == 0 and plain.issuperset(node.all_input_nodes):
            if lowering.missing.get(node, "float64").endswith("float64"):
                plain.add(node)
    for node in reversed(graph.nodes):
        if node in plain and (node in lowering.missing or not found.isdisjoint(node.users)):
            found.add(node)
    return found


def _stages(graph: Graph, lowering: Lowering) -> Iterator[_Program | Node]:
    needed = _needed_on_host(graph, lowering)
    order = [x for x in graph.nodes if x in lowering.steps or x in lowering.missing]
    scalars = _scalars(graph, lowering)
    order.sort(key=lambda x: x not in scalars)
    for is_lowered, run in itertools.groupby(order, lowering.steps.__contains__):
        if not is_lowered:
            yield from run
            continue
        steps = [lowering.steps[x] for x in run]
        made = {x for step in steps for x in step.results}
        later = {x for step in set(lowering.steps.values()).difference(steps) for x in step.values}
        own = {x: y for x, y in lowering.values.items() if isinstance(y, Variable) and y in made}
        outputs = [node for node in own if node in needed]
        own = {x: y for x, y in own.items() if fake_of(x).dtype == y.fake.dtype}
        later -= {own.get(node) for node in outputs}
        if outputs := outputs + list({y: x for x, y in own.items() if y in later}.values()):
            yield _Program("forward", steps, outputs, lowering)


class _Compiled:
    _boxed_call = True

    def __init__(self, module: GraphModule, static: Sequence[int]) -> None:
        graph, self._module = module.graph, module
        self._placeholders, self._result = (
            graph.find_nodes(op="placeholder"),
            graph.output_node().args[0],
        )
        nodes = [self._placeholders[k] for k in static] + graph.find_nodes(op="get_attr")
        self._weights = [x for x in nodes if isinstance(getattr(fake_of(x), "numel", list)(), int)]
        self._lowering = Lowering(graph, dict.fromkeys(self._weights, "weight"))
        scalars = _scalars(graph, self._lowering)
        causes = (y for x, y in self._lowering.missing.items() if x not in scalars)
        if names := ", ".join(dict.fromkeys(causes)):
            warnings.warn(
                f"pywgsl has no rule for {names}, so PyTorch runs that", RuntimeWarning, 2
            )
        self._stages = list(_stages(graph, self._lowering))
        programs = [x for x in self._stages if isinstance(x, _Program)]
        self._constants = list(dict.fromkeys(x for each in programs for x in each.constants))
        self._held: dict[Any, Weights] = {}
        """Several models may have one graph. Each is known by its first weight."""

    def _on_device(self, weights: dict[Constant, torch.Tensor]) -> dict[Constant, DeviceArray]:
        first = next(iter(weights.values()), self)
        if (key := (id(first), current_device())) not in self._held:
            self._held[key] = Weights()
            weakref.finalize(first, self._held.pop, key, None)
        self._held[key].update(weights, self._constants)
        return self._held[key].arrays

    def __call__(self, args: list[Any]) -> Any:
        given, values = dict(zip(self._placeholders, args, strict=True)), self._lowering.values
        weights = {
            values[x]: given.pop(x) if x in given else getattr(self._module, x.target)
            for x in self._weights
        }
        host = _Host(self._lowering, weights)
        for node, value in given.items():
            host.note(node, value)
        with torch.no_grad():
            arrays = self._on_device(weights)
            for stage in self._stages:
                if isinstance(stage, Node):
                    host.note(stage, host.run(stage))
                    continue
                inputs = *map(host.on_device, stage.inputs), *map(arrays.get, stage.constants)
                results = stage(*inputs, *map(host.symbols.get, stage.symbols))
                for node, value in zip(stage.outputs, results, strict=True):
                    host.note(node, value)
            return map_arg(self._result, host.__getitem__)


def _inference(module: GraphModule, example_inputs: Any) -> Any:
    """Parameters and buffers are weights, but for those that the graph changes."""
    facts: Any = torch._guards.TracingContext.get().fw_metadata
    changed = {k for k, each in enumerate(facts.input_info) if each.mutates_data}
    return _Compiled(module, [k for k in facts.static_input_indices if k not in changed])


def backend(
    module: GraphModule, example_inputs: Sequence[Any], *, mode: Any = None, options: Any = None
) -> Callable[..., Any]:
    """What `torch.compile(model, backend="pywgsl")` calls with each graph."""
    if mode or options:
        given = f"mode={mode!r}" if mode else f"options={options!r}"
        warnings.warn(f"pywgsl has no settings, so it ignores `{given}`", RuntimeWarning, 2)
    results = (x.meta.get("example_value") for x in module.graph.output_node().all_input_nodes)
    if any(getattr(each, "requires_grad", False) for each in results):
        text = "pywgsl only runs inference, so PyTorch runs this graph, which needs gradients; "
        warnings.warn(text + "call it under `torch.no_grad()`", RuntimeWarning, 2)
        return module.forward
    compiler = aot_autograd(
        fw_compiler=_inference,
        decompositions=decompositions(),
        keep_inference_input_mutations=False,
    )
    return compiler(module, example_inputs)
