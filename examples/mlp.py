"""Trains a small network to tell apart three spirals, with `grad` and array functions."""

import math
from typing import Any, NamedTuple

import numpy as np
import torch  # the `examples` extra

import pywgsl
import pywgsl.array as xp
from pywgsl import kernel, value_and_grad

RATE = 0.5


class Layer(NamedTuple):
    weight: Any
    bias: Any


def loss_of(layers: tuple[Layer, ...], x: Any, labels: Any) -> Any:
    """The cross-entropy."""
    for layer in layers[:-1]:
        x = xp.tanh(x @ layer.weight + layer.bias)
    scores = x @ layers[-1].weight + layers[-1].bias
    scores = scores - xp.max(scores, axis=1, keepdims=True)
    right = xp.take_along_axis(scores, labels[:, None], axis=1)
    return xp.mean(xp.log(xp.sum(xp.exp(scores), axis=1, keepdims=True)) - right)


@kernel
def train_step(layers: tuple[Layer, ...], x: Any, labels: Any) -> Any:
    loss, gradients = value_and_grad(loss_of)(layers, x, labels)
    for layer, gradient in zip(layers, gradients, strict=True):
        for values, slopes in zip(layer, gradient, strict=True):
            values -= RATE * slopes
    return loss


def with_pytorch(layers: list[Any], x: Any, labels: Any, steps: int) -> float:
    """It trains the layers in place, and gives the last loss."""
    optimiser = torch.optim.SGD([each for layer in layers for each in layer], RATE)
    for _ in range(steps):
        scores = x @ layers[0][0] + layers[0][1]
        for weight, bias in layers[1:]:
            scores = scores.tanh() @ weight + bias
        optimiser.zero_grad()
        (loss := torch.nn.functional.cross_entropy(scores, labels.long())).backward()
        optimiser.step()
    return loss.item()


def main(count: int = 600, steps: int = 300, width: int = 32) -> None:
    with pywgsl.no_transfers():
        labels, radius = xp.arange(count) % 3, xp.random.uniform(0, count)
        angle = 3 * radius + labels * (2 * math.pi / 3)
        x = xp.stack([radius * xp.cos(angle), radius * xp.sin(angle)], axis=1)
        shapes = enumerate([(2, width), (width, 3)], 1)
        layers = tuple(
            Layer(xp.random.normal(k, s, 0, s[0] ** -0.5), xp.zeros(s[1])) for k, s in shapes
        )
    twins = [[each.torch().requires_grad_() for each in layer] for layer in layers]

    with pywgsl.no_transfers():
        losses = [train_step(layers, x, labels) for _ in range(steps)]

    wanted = with_pytorch(twins, x.torch(), labels.torch(), steps)
    np.testing.assert_allclose(float(losses[-1]), wanted, rtol=1e-3)
    np.testing.assert_allclose(layers[0].weight, twins[0][0].detach(), atol=1e-3)
    print(f"the loss fell from {losses[0]:.3f} to {losses[-1]:.3f}, as in PyTorch")


if __name__ == "__main__":
    main()
