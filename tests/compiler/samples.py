"""Shaders of the kinds that no golden has: gradients, array functions, models, and checked ones."""

import functools

import torch
from torch import nn

import pywgsl
import pywgsl.array as xp
from benchmarks import formulas
from pywgsl import empty, i32, vec2f, vec3f
from pywgsl.runtime.commands import Dispatch
from pywgsl.runtime.sim import SimulatedDevice
from pywgsl.torch import from_module

from . import showcase


def gradients():
    pywgsl.grad(formulas.energy)(bodies := empty(500, vec3f))
    pywgsl.jvp(formulas.energy, (bodies,), (bodies,))
    for function, arguments in (
        (formulas.sample, (empty((2, 3, 9, 9)), empty((2, 9, 9), vec2f))),
        (formulas.pool, (empty((2, 30, 30)),)),
    ):
        result, backward = pywgsl.vjp(function, *arguments)
        backward(result)


def array_functions():
    x, index = empty((300, 200)), empty(50_000, i32)
    return [
        *(xp.tanh(x) * x[0], x.sum(0), xp.argmax(x, axis=1), x @ x.T, x[index]),
        *(xp.cumulative_sum(index), xp.argsort(index), xp.astype(index, xp.int64) // 3),
    ]


class _Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.seeing = nn.Sequential(nn.Conv2d(4, 16, 3), nn.GELU(), nn.MaxPool2d(2))
        self.norm, self.last = nn.LayerNorm(16), nn.Linear(16, 5)

    def forward(self, x):
        x = self.norm(self.seeing(x).flatten(2).mT)[:, None]
        return self.last(nn.functional.scaled_dot_product_attention(x, x, x)).softmax(-1)


def model():
    from_module(_Model().eval(), torch.zeros(2, 4, 20, 20))(empty((2, 4, 20, 20)))


def checked():
    showcase.saxpy(2.0, empty(9), empty(9))


@functools.cache
def sampled_shaders():
    """Each as a device runs it, but in the standard dialect."""
    found = {}
    for calls in (gradients, array_functions, model, checked):
        with pywgsl.use_device(SimulatedDevice(dry=True)), pywgsl.record() as recording:
            calls()
        launches = [each for each in recording._journal.work if isinstance(each, Dispatch)]
        assert launches
        for number, each in enumerate(launches):
            wgsl = each.shader.portable(tuned=True, checked=calls is checked).wgsl
            found.setdefault(wgsl, f"{calls.__name__}_{number}__{each.shader.name}")
    return {name: wgsl for wgsl, name in found.items()}
