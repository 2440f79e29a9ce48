"""Lowers the call of a user's kernel inside a model, which PyTorch has as `pywgsl::kernel`."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from ..frontend.values import as_record, field_names, parts_of
from ..jit.autograd import traced_call
from ..jit.tensors import leaves_at, parts
from ._values import DTYPES, HALVES, Global, Step, Variable


class _Tensor:
    """It is no record, so that nothing takes it apart."""

    def __init__(self, name: str) -> None:
        self.name = name


def call_kernel(
    key: Any, tensors: Sequence[Any], step: Step, targets: Sequence[Variable | None]
) -> None:
    """The `targets` are the tensors that it returns, and then those that it writes."""
    call, names = traced_call(key), [f"tensor{k}" for k in range(len(tensors))]
    step.name, step.is_alone = call.kernel.__name__, True
    for k, each in enumerate(tensors):
        text = step.text(each, False)
        if (first := tensors.index(each)) < k:
            text = names[first]
        elif k in call.written or each.is_half != (each.fake.dtype in HALVES):
            text = f"aten._to_copy({text}, {DTYPES[each.fake.dtype]})"
        step.lines.append(f"{names[k]} = {text}")
    args, keywords = call.arguments(list(map(_Tensor, names)))
    given = [_source(step, each) for each in args]
    given += (f"{name}={_source(step, each)}" for name, each in keywords.items())
    step.lines.append(f"result = {step.text(Global(call.kernel))}({', '.join(given)})")
    found = ["result" + _way_to(call.result, path) for path in call.tensor_paths()]
    for target, text in zip(targets, [*found, *(names[k] for k in call.written)], strict=True):
        if target:
            target.is_half = target.fake.dtype in HALVES
            step.assign(target, f"aten.as_array({text})")


def _source(step: Step, value: Any) -> str:
    """An argument, with the names of its tensors in their places."""
    if isinstance(value, _Tensor):
        return value.name
    if not any(isinstance(leaf, _Tensor) for _, leaf in leaves_at(value)):
        return step.text(Global(value))
    items = "".join(f"{_source(step, each)}, " for each in parts(value) or ())
    return f"{'' if type(value) in (tuple, list) else step.text(Global(type(value)))}({items})"


def _way_to(value: Any, path: Iterable[int]) -> str:
    text = ""
    for position in path:
        names = field_names(type(value := as_record(value)))
        text += f".{names[position]}" if names else f"[{position}]"
        value = list((parts_of(value) or {}).values())[position]
    return text
