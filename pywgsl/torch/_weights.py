"""Keeps the weights of a compiled graph on a device, and notices when they change."""

from __future__ import annotations

import collections
import itertools
from collections.abc import Iterable, Sequence
from typing import Any

import torch
from torch.optim.optimizer import register_optimizer_step_post_hook

from .. import DeviceArray, asarray
from ..runtime.tensors import host_array
from ._values import Constant

_changes: collections.Counter[Any] = collections.Counter()
"""By `id`, how often each weight has been refreshed. None counts the steps of all optimisers."""
register_optimizer_step_post_hook(lambda *_: _changes.update([None]))


def uploaded(tensor: torch.Tensor) -> DeviceArray:
    return asarray(host_array(tensor.detach().contiguous()))


def refresh(model: torch.nn.Module) -> None:
    """Have the next compiled call upload a model's weights again, after a write through `.data`."""
    if not isinstance(model, torch.nn.Module):
        raise TypeError(f"`refresh` takes a torch.nn.Module, not {type(model).__name__}")
    _changes.update(map(id, itertools.chain(model.parameters(), model.buffers())))


def _stamps(tensors: Iterable[torch.Tensor]) -> list[Any]:
    """A fused optimiser's step leaves `_version` alone, and an inference tensor has none."""
    steps, refreshes = _changes[None], _changes.get
    return [
        (x.data_ptr(), x.is_inference() or x._version, refreshes(id(x)), x.requires_grad and steps)
        for x in tensors
    ]


class Weights:
    """The constants of one graph on one device, for one of the models that may share the graph."""

    def __init__(self) -> None:
        self.arrays: dict[Constant, DeviceArray] = {}
        self._stamps: list[Any] = []
        self._storages: list[Any] = []
        """While they live, no other tensor can have the same address."""

    def update(self, weights: dict[Constant, torch.Tensor], wanted: Sequence[Constant]) -> None:
        if (stamps := _stamps(weights.values())) == self._stamps and len(self.arrays) == len(
            wanted
        ):
            return
        pairs = itertools.zip_longest(weights, stamps, self._stamps)
        changed = {weight for weight, new, old in pairs if new != old}
        for each in wanted:
            if each not in self.arrays or each.sources & changed:
                self.arrays.pop(each, None)  # so that its memory is used again
                self.arrays[each] = uploaded(each.value(dict(weights)))
        self._stamps, self._storages = stamps, [x.untyped_storage() for x in weights.values()]
