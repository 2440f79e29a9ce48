"""The back end for `torch.compile`. Each stretch of operators that have rules is one program."""

from __future__ import annotations

import collections
import contextlib
import itertools
import math
import warnings
import weakref
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch._dynamo.backends.common import aot_autograd
from torch.fx import GraphModule, Node
from torch.fx.node import map_arg
from torch.optim.optimizer import register_optimizer_step_post_hook

from .. import DeviceArray, current_device
from ..jit.kernel import Kernel
from ..runtime.tensors import as_tensor
from ._calls import fake_of
from ._graphs import Lowering, decompositions
from ._modules import as_stored, uploaded
from ._progress import reporting
from ._source import Source
from ._values import SYMBOLIC, Constant, Step, Variable, leaves, number

_changes: collections.Counter[Any] = collections.Counter()
"""By `id`, how often each weight has been refreshed. None counts the steps of all optimisers."""
register_optimizer_step_post_hook(lambda *_: _changes.update([None]))


def refresh(model: torch.nn.Module) -> None:
    """Have the next compiled call upload a model's weights again, after a write through `.data`."""
    if not isinstance(model, torch.nn.Module):
        raise TypeError(f"`refresh` takes a torch.nn.Module, not {type(model).__name__}")
    _changes.update(map(id, itertools.chain(model.parameters(), model.buffers())))


def _stamp(tensor: torch.Tensor) -> Any:
    """A fused optimiser's step leaves `_version` alone, and an inference tensor has none."""
    version = None if tensor.is_inference() else tensor._version
    return tensor.data_ptr(), version, _changes[id(tensor)], tensor.requires_grad and _changes[None]


class _Weights:
    """The constants of one graph on one device, for one of the models that may share the graph."""

    def __init__(self) -> None:
        self.arrays: dict[Constant, DeviceArray] = {}
        self._stamps: list[Any] = []
        self._storages: list[Any] = []
        """While they live, no other tensor can have the same address."""

    def update(self, weights: dict[Constant, torch.Tensor], wanted: Sequence[Constant]) -> None:
        if (stamps := list(map(_stamp, weights.values()))) == self._stamps and len(
            self.arrays
        ) == len(wanted):
            return
        pairs = itertools.zip_longest(weights, stamps, self._stamps)
        changed = {weight for weight, new, old in pairs if new != old}
        for each in wanted:
            if each not in self.arrays or each.sources & changed:
                self.arrays.pop(each, None)  # so that its memory is used again
                self.arrays[each] = uploaded(each.value(dict(weights)))
        self._stamps, self._storages = stamps, [x.untyped_storage() for x in weights.values()]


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
        self.kernel: Kernel[Any] = Kernel(function, {})

    def __call__(self, *args: Any) -> list[torch.Tensor]:
        parts, self._parts = self._parts, []
        with reporting(self.kernel.__name__, parts) if parts else contextlib.nullcontext():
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


class _Compiled:
    _boxed_call = True

    def __init__(self, module: GraphModule, static: Sequence[int]) -> None:
        graph, self._module = module.graph, module
        self._placeholders = graph.find_nodes(op="placeholder")
        weights = [self._placeholders[k] for k in static] + graph.find_nodes(op="get_attr")
        weights = [
            x
            for x in weights
            if isinstance(fake := fake_of(x), torch.Tensor) and isinstance(fake.numel(), int)
        ]
        lowering = self._lowering = Lowering(graph, dict.fromkeys(weights, "weight"))
        self._weights, self._result = weights, graph.output_node().args[0]
        self._held: dict[Any, _Weights] = {}
        if lowering.missing:
            names = ", ".join(dict.fromkeys(lowering.missing.values()))
            warnings.warn(
                f"pywgsl has no rule for {names}, so PyTorch runs that", RuntimeWarning, 2
            )
        order = [x for x in graph.nodes if x in lowering.steps or x in lowering.missing]
        self._stages: list[_Program | Node] = []
        for is_lowered, run in itertools.groupby(order, lowering.steps.__contains__):
            if not is_lowered:
                self._stages += run
                continue
            steps = [lowering.steps[x] for x in run]
            made = {x for step in steps for x in step.results}
            needed = {
                x for user in (*lowering.missing, graph.output_node()) for x in user.all_input_nodes
            }
            later = {
                x for step in lowering.steps.values() if step not in steps for x in step.values
            }
            outputs = {}
            for node, value in lowering.values.items():
                if (
                    isinstance(value, Variable)
                    and value in made
                    and (node in needed or value in later)
                ):
                    outputs.setdefault(node if node in needed else value, node)
            if outputs:
                self._stages.append(_Program("forward", steps, list(outputs.values()), lowering))
        programs = [x for x in self._stages if isinstance(x, _Program)]
        self._constants = list(dict.fromkeys(x for each in programs for x in each.constants))

    def _on_device(self, weights: dict[Constant, torch.Tensor]) -> dict[Constant, DeviceArray]:
        first = next(iter(weights.values()), self)
        if (key := (id(first), current_device())) not in self._held:
            self._held[key] = _Weights()
            weakref.finalize(first, self._held.pop, key, None)
        self._held[key].update(weights, self._constants)
        return self._held[key].arrays

    def __call__(self, args: list[Any]) -> Any:
        values, known, symbols = self._lowering.values, dict[Any, Any](), {"math": math}

        def note(node: Node, found: Any) -> None:
            known[node] = found
            if isinstance(values[node], Variable):
                known[values[node]] = found
            for own, real in zip(leaves(fake_of(node)), leaves(found), strict=False):
                pairs = (
                    zip(own.shape, real.shape, strict=True)
                    if isinstance(own, torch.Tensor)
                    else [(own, real)]
                )
                symbols.update({str(x.node.expr): y for x, y in pairs if isinstance(x, SYMBOLIC)})

        def host(node: Node) -> Any:
            value = values[node]
            if node in known or isinstance(value, Variable):
                return known[node] if node in known else known[value].to(fake_of(node).dtype)
            if isinstance(value, Constant):
                return value.value(dict(weights))
            return eval(number("", value).text, symbols)

        given = dict(zip(self._placeholders, args, strict=True))
        weights = {
            values[x]: given.pop(x) if x in given else getattr(self._module, x.target)
            for x in self._weights
        }
        for pair in given.items():
            note(*pair)
        with torch.no_grad():
            arrays = self._on_device(weights)
            for stage in self._stages:
                if isinstance(stage, Node):
                    note(
                        stage,
                        stage.target(*map_arg(stage.args, host), **map_arg(stage.kwargs, host)),
                    )  # type: ignore[operator]
                    continue
                inputs = [
                    uploaded(
                        known[x].float()
                        if x.fake.is_floating_point() and not x.is_half
                        else known[x]
                    )
                    for x in stage.inputs
                ]
                sizes = (symbols[x] for x in stage.symbols)
                for pair in zip(
                    stage.outputs,
                    stage(*inputs, *map(arrays.get, stage.constants), *sizes),
                    strict=True,
                ):
                    note(*pair)
            return map_arg(self._result, host)


def _inference(module: GraphModule, example_inputs: Any) -> Any:
    """Parameters and buffers are weights, but for those that the graph changes."""
    facts = torch._guards.TracingContext.get().fw_metadata
    changed = {k for k, each in enumerate(facts.input_info) if each.mutates_data}
    return _Compiled(module, [k for k in facts.static_input_indices if k not in changed])


def backend(module: GraphModule, example_inputs: Sequence[Any]) -> Callable[..., Any]:
    """What `torch.compile(model, backend="pywgsl")` calls with each graph."""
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
