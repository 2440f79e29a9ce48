"""Lowers a graph of ATen operators to steps. What only depends on weights is left to PyTorch."""

from __future__ import annotations

import operator
from collections.abc import Mapping
from typing import Any, cast

import torch
from torch.fx import Graph, Node
from torch.fx.node import map_arg

from ..runtime.strides import is_dense
from . import _aten
from ._calls import (
    arguments_of,
    check_types,
    expression,
    fake_of,
    name_of,
    operator_of,
)
from ._chains import Chain, is_layer
from ._layers import Layers
from ._users import call_kernel
from ._values import SYMBOLIC, Constant, Step, Unsupported, Variable, held, hint_of, leaves, same

SMALL = 2**16
LARGEST_FOLD = 2**20
"""A constant with more elements is only computed beforehand if an operand has as many."""
_NO_WORK = {
    "alias",
    "detach",
    "lift_fresh",
    "_assert_tensor_metadata",
    "sym_constrain_range_for_size",
}


def viewed(node: Node) -> Node | None:
    """The node of whose memory this one is a view, if any."""
    source: Any = next(iter(node.args), None)
    if node.target is operator.getitem:
        return source if viewed(source) else None
    return source if operator_of(node) in _aten.VIEWS or operator_of(node) == "alias" else None


def _has_the_same_elements(node: Node) -> bool:
    """Pooling channels-last images to one pixel ends by setting the strides of axes of length 1."""
    own, source = fake_of(node), fake_of(node.args[0])
    facts = lambda x: (
        x.storage_offset(),
        x.shape,
        [step for n, step in zip(x.shape, x.stride(), strict=True) if str(n) != "1"],
    )
    return same(facts(own), facts(source))


def is_number(node: Node) -> bool:
    return isinstance(fake_of(node), (*SYMBOLIC, int, float)) and node.op != "placeholder"


class Lowering:
    """`steps` has one for each node that needs one, and `missing` says why a node has none."""

    def __init__(self, graph: Graph, weights: Mapping[Node, str]) -> None:
        self.values: dict[Node, Any] = {}
        self.steps: dict[Node, Step] = {}
        self.missing: dict[Node, str] = {}
        self.checks: list[Any] = []
        """Symbolic conditions on the sizes."""
        self._layers = Layers(self.value_of)
        self._joins: dict[Any, Variable] = {}
        nodes = [x for x in graph.nodes if x.op != "output"]
        for node in nodes:
            if node in weights:
                self.values[node] = Constant(weights[node], fake_of(node))
            elif node.op == "placeholder":
                self.values[node] = self._outside(node)
            elif self._is_foldable(node):
                self._fold(node)
        chains: dict[Node, Chain] = {}
        absorbed: set[Node] = set()
        is_constant = lambda x: isinstance(x, Node) and isinstance(self.values.get(x), Constant)
        for node in nodes:
            if node not in self.values and is_layer(node):
                chain = Chain(node, is_constant, lambda x: x not in absorbed)
                absorbed.update(chain.members)
                chains[chain.last] = chain
        for node in nodes:
            if node in chains:
                self._lower_layer(chains[node])
            elif node not in self.values and node not in absorbed:
                self._lower(node)

    def value_of(self, value: Any) -> Any:
        return map_arg(value, self.values.__getitem__)

    @staticmethod
    def _outside(node: Node) -> Any:
        """What the caller gives, or PyTorch computes."""
        fake = fake_of(node)
        if isinstance(fake, (tuple, list)):
            return None
        return (
            Variable(node.name, fake, fake.dtype.itemsize == 2 and fake.is_floating_point())
            if isinstance(fake, torch.Tensor)
            else fake
        )

    def _is_foldable(self, node: Node) -> bool:
        tags, inputs = getattr(node.target, "tags", ()), node.all_input_nodes
        if node.op != "call_function" or torch.Tag.nondeterministic_seeded in tags:
            return False
        if (
            not (operator_of(node) or node.target is operator.getitem)
            or operator_of(node) == "empty"
        ):
            return False
        results = leaves(fake_of(node))
        if not all(isinstance(self.values.get(x), Constant) for x in inputs) or not all(
            isinstance(x, torch.Tensor) for x in results
        ):
            return False
        sizes = [x.numel() for x in results]
        given = (x.numel() for each in inputs for x in leaves(fake_of(each)))
        if not all(isinstance(n, int) for n in sizes) or max(sizes, default=0) > max(
            LARGEST_FOLD, 0, *given
        ):
            return False
        if operator_of(node) == "expand":
            return sizes[0] <= SMALL
        # A weight that is cast to more bits stays small if that is done at each call.
        return not (
            operator_of(node) == "_to_copy" and self.values[inputs[0]].is_half and sizes[0] > SMALL
        )

    def _fold(self, node: Node) -> None:
        name = next((self.values[x].name for x in node.all_input_nodes), node.name)
        args, keywords = self.value_of((node.args, node.kwargs))
        self.values[node] = Constant(name, fake_of(node), cast(Any, node.target), args, keywords)

    def _lower_layer(self, chain: Chain) -> None:
        self.values[chain.last] = result = Variable(chain.last.name, fake_of(chain.last))
        try:
            self.steps[chain.last] = self._layers.step(chain, result)
        except Unsupported as error:
            for each in chain.members:
                self.values[each], self.missing[each] = self._outside(each), str(error)

    def _lower(self, node: Node) -> None:
        name, first = operator_of(node), cast(Any, next(iter(node.args), None))
        source = self.values.get(first) if isinstance(first, Node) else None
        if name == "_assert_scalar":
            self.checks.append(fake_of(first))
        elif is_number(node) and name not in ("_local_scalar_dense", "item"):
            self.values[node] = fake_of(node)
        elif node.target is operator.getitem and source is not None:
            self.values[node] = source[node.args[1]]
        elif name in _NO_WORK or self._is_needless(node):
            self.values[node] = source
        else:
            try:
                self.steps[node] = self._step(node)
            except Unsupported as error:
                self.values[node] = self._outside(node)
                self.missing[node] = (
                    self.missing[first] if node.target is operator.getitem else str(error)
                )

    def _is_needless(self, node: Node) -> bool:
        """A copy is, unless it changes the layout, or keeps a result apart from an input."""
        if operator_of(node) == "view":
            return same(fake_of(node).shape, fake_of(node.args[0]).shape)
        if operator_of(node) == "as_strided":
            return node.args[0] in self.steps and _has_the_same_elements(node)
        if operator_of(node) not in ("clone", "_to_copy"):
            return False
        source: Any = node.args[0]
        dtypes = {fake_of(x).dtype for x in (node, source)}
        if len(dtypes) > 1 and not all(x.is_floating_point and x.itemsize <= 4 for x in dtypes):
            return False
        if not same(fake_of(node).stride(), fake_of(source).stride()):
            return False
        while viewed(source) or source.target is operator.getitem:
            source = source.args[0]
        return source in self.steps

    def _lies_as_in_pytorch(self, node: Node) -> bool:
        """Then it needs no copy here either. What a step makes is in C order."""
        while (source := viewed(node)) and source in self.values:
            node = source
        step, fake = self.steps.get(node), fake_of(node)
        if not step or (step.is_alone and not step.name.startswith(("linear", "convolution"))):
            return False
        shape = tuple(map(hint_of, getattr(fake, "shape", ())))
        return bool(shape) and is_dense(shape, tuple(map(hint_of, fake.stride())), 1)

    def _step(self, node: Node) -> Step:
        fake = fake_of(node)
        if isinstance(fake, (tuple, list)):
            users = {each.args[1]: each for each in node.users if each.target is operator.getitem}
            targets: Any = [
                Variable(users[k].name, x) if k in users else None for k, x in enumerate(fake)
            ]
        elif isinstance(fake, torch.Tensor):
            targets = Variable(node.name, fake)
        else:
            raise Unsupported(name_of(node))
        step = Step(
            operator_of(node).strip("_") or node.name.rstrip("_0123456789"),
            filter(None, leaves(targets)),
        )
        if getattr(node.target, "name", str)() == "pywgsl::kernel":
            check_types(node)
            call_kernel(node.args[0], self.value_of(node.args[1]), step, targets)
        elif operator_of(node) == "view" and self._lies_as_in_pytorch(node):
            x, size = (step.text(self.value_of(each), False) for each in node.args)
            step.assign(targets, f"{x}.reshape({size})")
        elif operator_of(node) == "cat":
            step.assign(targets, self._joined(node, step, targets))
        else:
            step.assign(targets, expression(node, step, self.value_of))
        self.values[node] = targets
        return step

    def _joined(self, node: Node, step: Step, result: Variable) -> str:
        """A list that grows by one at each layer, as DenseNet's does, starts from its last join."""
        check_types(node)
        given = arguments_of(node)
        parts, dim = tuple(self.value_of(given["tensors"])), given["dim"]
        earlier = self._joins.pop((parts[:-1], dim, result.fake.dtype), None)
        self._joins[parts, dim, result.fake.dtype] = result
        listed = step.text((earlier, parts[-1]) if earlier and len(parts) > 2 else parts)
        return f"aten.cat({listed}, {dim}, {held(result.fake.dtype)})"
