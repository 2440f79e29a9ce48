"""Finds the work after a convolution or a matrix product that can be done as it stores a result."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, cast

import torch
from torch.fx import Node

from ._calls import arguments_of, fake_of, is_pointwise, operator_of
from ._values import HALVES, same

MAX_EXTRAS = 4
"""With the input, the weights, the result and a report, they fill a browser's 8 bindings."""
LONGEST = 16


def _is_float(node: Node) -> bool:
    return getattr(fake_of(node), "dtype", None) in (torch.float32, *HALVES)


def is_layer(node: Node) -> bool:
    return operator_of(node) in ("convolution", "mm", "addmm") and _is_float(node)


class Chain:
    """A layer's node, those that are `folded` into its weights, and the `rest`.

    Only the last has users outside it.
    """

    def __init__(
        self, head: Node, is_constant: Callable[[Any], bool], is_free: Callable[[Node], bool]
    ) -> None:
        self.head, self.given = head, arguments_of(head)
        self.is_convolution = operator_of(head) == "convolution"
        operands: Any = (
            head.args[:3] if self.is_convolution else (*head.args[-2:], *head.args[:-2], None)
        )
        self.input, self.weight, self.bias = operands[:3]
        base = (
            self.weight.args[0]
            if operator_of(self.weight) == "permute" and list(self.weight.args[1]) == [1, 0]
            else None
        )
        is_tied = base and is_constant(base) and "embedding" in map(operator_of, base.users)
        self.table = base if is_tied else None
        """The weights of an embedding, if the layer's are those transposed."""
        self.folded: list[Node] = []
        can_fold = (
            is_constant(self.weight) and fake_of(self.weight).dtype is torch.float32 and not is_tied
        )
        if can_fold and (
            not self.bias or (is_constant(self.bias) and self.is_per_channel(head, self.bias))
        ):
            self._fold(is_constant)
        self.rest: list[Node] = []
        self._extend(is_free)

    @property
    def members(self) -> list[Node]:
        return [self.head, *self.folded, *self.rest]

    @property
    def last(self) -> Node:
        return self.members[-1]

    def is_per_channel(self, node: Node, operand: Node) -> bool:
        """Whether an operand of a member has one value for each of the layer's channels."""
        shape, own = fake_of(node).shape, tuple(fake_of(operand).shape)
        axis = 1 if self.is_convolution else len(shape) - 1
        wanted = [n if k == axis else 1 for k, n in enumerate(shape)]
        return same((1,) * (len(shape) - len(own)) + own, wanted) or (
            self.is_convolution and node is self.head
        )

    def _fold(self, is_constant: Callable[[Any], bool]) -> None:
        last = self.head
        while len(last.users) == 1:
            (node,) = last.users
            if (
                operator_of(node) not in ("mul", "add")
                or node.kwargs
                or node.args[0] is not last
                or not _is_float(node)
            ):
                return
            if not (
                is_constant(other := cast(Node, node.args[1]))
                and self.is_per_channel(node, other)
                and same(fake_of(node).shape, fake_of(last).shape)
            ):
                return
            self.folded.append(last := node)

    def _extend(self, is_free: Callable[[Node], bool]) -> None:
        members, start = self.members, len(self.members)
        while len(members) < LONGEST:
            node = min(
                (x for each in members for x in each.users if x not in members), default=None
            )
            if node is None or not is_free(node) or not self._fuses(node, members):
                return
            members.append(node)
            extras = {x for each in members[start:] for x in each.all_input_nodes} - set(members)
            if len(extras) + bool(self.bias or self.folded) > MAX_EXTRAS:
                return
            if all(x in members for each in members[:-1] for x in each.users):
                self.rest = members[start:]

    def _fuses(self, node: Node, members: list[Node]) -> bool:
        if not all(
            map(
                _is_float,
                (node, *node.all_input_nodes[: 1 if operator_of(node) == "view" else None]),
            )
        ):
            return False
        shape = fake_of(node).shape
        if operator_of(node) == "view" and not self.is_convolution:
            return len(shape) > 1 and same(shape[-1:], fake_of(self.head).shape[-1:])
        return (is_pointwise(node) or operator_of(node) in ("_to_copy", "clone")) and all(
            same(fake_of(x).shape, shape) or (x not in members and self.is_per_channel(node, x))
            for x in node.all_input_nodes
        )
