"""Lowers a convolution or a matrix product, together with the pointwise work that follows it."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

import torch
from torch.fx import Node
from torch.nn import functional

from ..array._programs.tiles import DEEP
from ._calls import check_types, fake_of, is_pointwise, operator_of, pointwise
from ._chains import Chain
from ._values import Constant, Name, Step, Unsupported, Variable, hint_of, number

FEW = 8
"""A group with fewer channels is left to the direct kernel."""
MANY = 700
"""With so many large tiles, few cores of a GPU idle during the last."""


def tile_for(channels: int, pixels: int, is_convolution: bool) -> tuple[int, int]:
    """Its rows and columns, for the example's sizes. Any tile serves any other size."""
    padded = lambda lines: -(-channels // lines) * lines
    if padded(128) == padded(64) and padded(128) * pixels >= MANY * 128 * 64:
        return (128, 64) if is_convolution else (64, 128)
    is_thin = padded(32) <= 0.8 * padded(64) if is_convolution else pixels <= 32
    return 32 if is_thin else 64, 64


def tiled(weight: torch.Tensor, lines: int) -> torch.Tensor:
    """From (groups, channels, depth) to (groups, tiles, depth, vectors, 4), as a tile holds it."""
    _, channels, depth = weight.shape
    padded = functional.pad(weight, (0, -depth % DEEP, 0, -channels % lines))
    parts = padded.unflatten(1, (padded.shape[1] // lines, 4, lines // 4))
    return parts.permute(0, 1, 4, 3, 2).contiguous()


def _grouped(weight: torch.Tensor, groups: int, transposed: bool) -> torch.Tensor:
    parts = weight.unflatten(0, (groups, len(weight) // groups))
    return (parts.transpose(1, 2) if transposed else parts).flatten(2)


def _scaled(weight: torch.Tensor, scale: torch.Tensor) -> torch.Tensor:
    return weight * scale.reshape(*weight.shape[:2], 1)


def _per_channel(values: torch.Tensor, count: int) -> torch.Tensor:
    return values.reshape(-1).expand(count).float()


def _derived(function: Any, first: Constant, *args: Any) -> Constant:
    meta = lambda x: torch.empty(x.fake.shape, dtype=x.fake.dtype, device="meta")
    fake = function(*[meta(x) if isinstance(x, Constant) else x for x in (first, *args)])
    return Constant(first.name, fake, function, (first, *args))


class Layers:
    """`value_of` gives what stands for a node."""

    def __init__(self, value_of: Callable[[Any], Any]) -> None:
        self.value_of = value_of
        self.derived = functools.cache(_derived)
        """Layers that share a weight share what is made of it."""

    def step(self, chain: Chain, result: Variable) -> Step:
        check_types(chain.head)
        names = dict.fromkeys(operator_of(each) for each in chain.rest if is_pointwise(each))
        kind = "convolution" if chain.is_convolution else "linear"
        step = Step("_".join([kind, *names]), [result], is_alone=True)
        x = step.text(self.value_of(chain.input))
        weight, bias = self._folded(chain, self._weights(step, chain))
        finish = self._epilogue(step, chain, bias)
        shape, groups = fake_of(chain.head).shape, chain.given.get("groups", 1)
        channels, pixels = (
            hint_of(shape[1]) // groups,
            math.prod(map(hint_of, (shape[0], *shape[2:]))),
        )

        def laid_out(lines: int) -> str:
            return step.text(
                self.derived(tiled, weight, lines) if isinstance(weight, Constant) else weight,
                False,
            )

        if not chain.is_convolution:
            tile, size = (
                tile_for(channels, pixels, False),
                number("shape", tuple(result.fake.shape)),
            )
            return step.assign(
                result,
                f"layers.linear({x}, {laid_out(tile[1])}, {step.text(size)}, {tile}, {finish})",
            )
        taps = tuple(fake_of(chain.weight).shape[2:])
        window = f"convolutions.Window{step.text(_window(chain, taps))}"
        if channels < FEW:
            return step.assign(
                result, f"convolutions.direct({x}, {step.text(weight, False)}, {window}, {finish})"
            )
        tile = tile_for(channels, pixels * groups, True)
        return step.assign(
            result, f"convolutions.tiled({x}, {laid_out(tile[0])}, {window}, {tile}, {finish})"
        )

    def _weights(self, step: Step, chain: Chain) -> Constant | Name:
        """As (groups, channels, depth)."""
        weight, given = self.value_of(chain.weight), chain.given
        if chain.is_convolution and isinstance(weight, Constant):
            return self.derived(_grouped, weight, given["groups"], given["transposed"])
        if chain.is_convolution:
            options = f"{given['groups']}, {given['transposed']}"
            return Name(f"convolutions.grouped({step.text(weight, False)}, {options})")
        if chain.table:  # which an embedding needs as it is
            return Name(f"{step.text(self.value_of(chain.table), False)}[None]")
        if isinstance(weight, Constant):
            return self.derived(_grouped, self.derived(torch.t, weight), 1, False)
        return Name(f"{step.text(weight, False)}.T[None]")

    def _flat(self, chain: Chain, node: Node) -> Constant:
        return self.derived(_per_channel, self.value_of(node), fake_of(chain.head).shape[1])

    def _folded(self, chain: Chain, weight: Any) -> tuple[Any, Any]:
        """The weights and the bias, with a batch norm's scale and shift in them."""
        if not chain.folded:
            return weight, chain.bias
        bias: Any = chain.bias and self._flat(chain, chain.bias)
        for node in chain.folded:
            other = self._flat(chain, node.args[1])  # type: ignore[arg-type]
            if operator_of(node) == "mul":
                weight, bias = (
                    self.derived(_scaled, weight, other),
                    bias and self.derived(torch.mul, bias, other),
                )
            else:
                bias = self.derived(torch.add, other, bias) if bias else other
        return weight, bias

    def _epilogue(self, step: Step, chain: Chain, bias: Any) -> str:
        """Writes the function `finish`, and gives it with the arrays for its operands."""
        names: dict[Any, str] = dict.fromkeys((chain.head, *chain.folded), "total")
        extras, body = dict[str, str](), list[str]()

        def operand(node: Node, each: Any) -> str:
            if not isinstance(each, Node | Constant):
                return step.text(float(each))
            if each not in names:
                names[each] = "bias" if each is bias else f"other{len(extras)}"
                extras[names[each]] = self._extra(step, chain, node, each)
            return names[each]

        if bias:
            body.append(f"total += {operand(chain.head, bias)}")
        for node in chain.rest:
            if is_pointwise(node):
                call, operands = pointwise(node)
                expression = call.format(*[operand(node, each) for each in operands])
                names[node] = f"value{len(body)}"
                body.append(f"{names[node]} = {expression}")
            else:
                names[node] = names[node.args[0]]
        step.lines.append(f"def finish({', '.join(['total', *extras])}):")
        step.lines += [f"    {line}" for line in (*body, f"return {names[chain.last]}")]
        return ", ".join(["finish", *extras.values()])

    def _extra(self, step: Step, chain: Chain, node: Node, each: Any) -> str:
        """With one axis if it has a value for each channel, and else with the result's shape."""
        if isinstance(each, Constant):
            return step.text(each)
        own = self.value_of(each)
        if not chain.is_per_channel(node, each):
            shape = number("shape", tuple(fake_of(node).shape))
            return step.text(own, False) + (
                f".broadcast_to({step.text(shape)})" if each is chain.bias else ""
            )
        if isinstance(own, Constant):
            return step.text(self._flat(chain, each))
        return f"aten.view({step.text(own, False)}, (-1,))"


def _window(chain: Chain, taps: tuple[Any, ...]) -> list[Any]:
    """The fields of a `convolutions.Window`."""
    if not all(isinstance(n, int) for n in taps):
        raise Unsupported(f"{chain.head.target} with a window whose size changes")
    given, keys = chain.given, ("stride", "padding", "dilation", "output_padding")
    *axes, extra = (number(key, list(given[key]) * (len(taps) // len(given[key]))) for key in keys)
    channels = number("channels", fake_of(chain.head).shape[1])
    return [taps, *axes, extra if given["transposed"] else None, channels]
