"""Whole models through `from_module`, against PyTorch eager."""

import shutil

import numpy as np
import pytest
import torch
from torch import nn
from torch.export import Dim

import pywgsl
from pywgsl import Array2D, empty_like, f32, kernel, threads
from pywgsl.jit import program
from pywgsl.runtime.limits import BINDING_SIZE
from pywgsl.torch import from_module

from .. import tint
from ..export import node
from ..export.conftest import browser, page  # noqa: F401  (fixtures)
from ..export.test_pages import CALLS
from . import models
from .models import Function, assert_close

slow = pytest.mark.slow
FAMILIES = [
    x if x in (models.gpt2, models.flow) else pytest.param(x, marks=slow) for x in models.FAMILIES
]


def made(family):
    torch.manual_seed(0)
    model, inputs = family()
    return models.settled(model), inputs


@pytest.mark.parametrize("family", FAMILIES)
def test_a_family_within_a_browsers_limits(family):
    model, inputs = made(family)
    compiled, arrays = from_module(model, inputs), list(map(pywgsl.asarray, inputs))
    with pywgsl.record() as recording:
        assert_close(compiled(*arrays), model(*inputs))
    tint.assert_accepts(*{each.wgsl for each in recording.launches})
    for _ in range(3):  # the last repeats a plan
        with pywgsl.no_transfers():
            found = compiled(*arrays)
        assert_close(found, model(*inputs))


@slow
def test_the_kernels_have_no_races_or_faults(everywhere):
    torch.manual_seed(0)
    layers = (
        nn.Conv1d(3, 9, 2),
        nn.ConvTranspose1d(9, 2, 2, 2),
        nn.Linear(4, 5),
        nn.MaxPool1d(2, 1, 1),
    )
    attend = lambda x: nn.functional.scaled_dot_product_attention(x, x, x, is_causal=True)
    model, x = nn.Sequential(*layers, Function(lambda x: attend(x[None]))), torch.randn(1, 3, 3)
    assert_close(from_module(model, x)(x), model(x))


def test_norms_fold_and_the_rest_fuses():
    class Block(nn.Module):
        def __init__(self):
            super().__init__()
            self.layers = nn.Sequential(nn.Conv2d(8, 8, 3, padding=1), nn.BatchNorm2d(8))

        def forward(self, x):
            return (x + self.layers(x)).relu()

    model, x = models.settled(nn.Sequential(Block(), Block())), torch.randn(1, 8, 5, 5)
    compiled = from_module(model, x)
    with pywgsl.record() as recording:
        assert_close(compiled(x), model(x))
    assert len(recording.launches) == 2 and len({x.wgsl for x in recording.launches}) == 1
    assert compiled.wgsl.count("//     convolution_add_relu(") == 2
    tint.assert_accepts(compiled.wgsl)


@kernel
def shifted(x: Array2D[f32], by: float):
    out = empty_like(x)
    for i, j in threads(x.shape):
        out[i, j] = x[i, j - 1] + max(by, 0.0)
    return out


@kernel
def halve(x: Array2D[f32]):
    for point in threads(x.shape):
        x[point] /= 2


def own_kernels(x):
    halve(y := shifted(x.flatten(1), 3.0))
    return y


def test_free_sizes_compile_nothing_new(monkeypatch):
    layers = (
        nn.Conv2d(2, 8, 3),
        nn.ReLU(),
        nn.AdaptiveAvgPool2d(2),
        Function(own_kernels),
        nn.Linear(32, 3),
    )
    model, sizes = (
        nn.Sequential(*layers),
        {0: Dim("batch", max=9), 2: Dim("height", min=4), 3: Dim.DYNAMIC},
    )
    compiled = from_module(model, torch.randn(2, 2, 8, 7), [sizes])
    compiled(torch.randn(2, 2, 8, 7))
    for name in ("compile_program", "compile_shader"):
        monkeypatch.setattr(program, name, None)
    for shape in ((1, 2, 9, 30), (5, 2, 40, 6)):
        x = torch.randn(shape)
        with monkeypatch.context() as undone, torch.no_grad():
            found = compiled(x)
            undone.setattr(model[3], "function", lambda x: (x.flatten(1).roll(1, 1) + 3) / 2)
            assert_close(found, model(x))
    with pytest.raises(ValueError, match="a size of 10 is outside its range, 0 to 9"):
        compiled(torch.randn(10, 2, 8, 7))
    with pytest.raises(ValueError, match=r"must have the shape \(2, 2, 8, 7\), not \(2, 3, 8, 7\)"):
        compiled(torch.randn(2, 3, 8, 7))


@slow
@pytest.mark.parametrize("family", [models.bert, models.gpt2])
def test_a_free_length(family, monkeypatch):
    model, inputs = made(family)
    compiled = from_module(model, inputs, [{0: Dim.DYNAMIC, 1: Dim.DYNAMIC}] * len(inputs))
    compiled(*inputs)
    # GPT-2 has a running sum, whose shader for long rows is compiled when the first one comes.
    monkeypatch.setattr(
        program, "compile_shader" if family is models.bert else "compile_program", None
    )
    for shape in ((1, 1), (3, 70), (1, 64)):
        given = (torch.randint(50, shape), torch.ones(shape, dtype=torch.int64))[: len(inputs)]
        assert_close(compiled(*given), model(*given))


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_weights_of_16_bits_stay_that_size(dtype):
    layers = (
        nn.Embedding(300, 64),
        nn.LayerNorm(64),
        nn.Linear(64, 256),
        nn.GELU(),
        nn.Conv1d(5, 8, 3),
    )
    model, x = nn.Sequential(*layers).to(dtype), torch.randint(300, (2, 5))
    before = pywgsl.memory_stats()["used_bytes"]
    compiled = from_module(model, x)
    assert pywgsl.memory_stats()["used_bytes"] - before < 2.3 * sum(
        map(torch.numel, model.parameters())
    )
    found = compiled(x).torch()
    assert found.dtype is dtype
    assert_close(found.float(), model.float()(x), 2 * torch.finfo(dtype).eps)


def test_weights_past_a_bindings_limit_are_cut(monkeypatch):
    model, x = (
        nn.Sequential(
            nn.Embedding(700, 32),
            nn.Linear(32, 700),
            Function(lambda x: x[:, :32]),
            nn.Linear(32, 700),
        ),
        torch.tensor([3, 699]),
    )
    model[3].weight = model[0].weight
    device = pywgsl.current_device()
    monkeypatch.setitem(device.own_limits, BINDING_SIZE, 2**15)
    monkeypatch.setattr(device, "largest_binding", 2**15)
    assert_close(from_module(model, x)(x), model(x))


def test_memory_is_used_again():
    widths = [16, 64, 24, 72, 40, 120, 16]
    model = nn.Sequential(*map(nn.Linear, widths, widths[1:]))
    compiled, x = from_module(model, x := torch.randn(2000, 16)), pywgsl.asarray(x)
    for _ in range(3):
        compiled(x)
    pywgsl.empty_cache()
    compiled(x)
    assert 0 < pywgsl.memory_stats()["cached_bytes"] <= 1.5 * 2000 * (40 + 120) * 4


def test_structures_state_and_inputs_that_change():
    class Counting(nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("calls", torch.zeros(()))

        def forward(self, x, *, scale, flag):
            self.calls += 1
            x.add_(1)
            return {
                "sum": (x * scale).sum() + self.calls,
                "pair": (x[0], x.shape[0] if flag else None),
            }

    compiled = from_module(Counting(), {"x": torch.ones(3), "scale": torch.ones(3), "flag": True})
    x, scale = np.float32([1, 2, 3]), np.float32([1, 0, 1])
    first, second = compiled(x, scale), compiled(x=x, scale=scale)
    assert (float(first.sum), float(second.sum), x.tolist()) == (7, 10, [3, 4, 5])
    assert (float(second.pair[0]), second.pair[1]) == (3, 3)


def test_updates_and_results_are_kept_apart():
    class Delay(nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("last", torch.zeros(1))
            self.register_buffer("older", torch.zeros(1))

        def forward(self, x):
            y = self.older * 2
            self.older.copy_(self.last)
            self.last.copy_(x)
            return y, y.clone()

    compiled = from_module(Delay(), torch.ones(1))
    found = [compiled(np.float32([k])) for k in (1, 2, 3, 4)]
    for first, _ in found:
        first[...] = -1
    assert [second.numpy().item() for _, second in found] == [0, 0, 2, 4]


def test_pooling_channels_last_images_to_a_pixel():
    model = Function(lambda x: nn.functional.adaptive_avg_pool2d(x.permute(0, 3, 1, 2), 1))
    x = torch.randn(2, 4, 5, 3)
    assert_close(from_module(model, x)(x), model(x))


@pywgsl.elementwise
def affine(x, scale):
    return x * scale + 1


def test_an_elementwise_function_keeps_sizes_free():
    model = Function(lambda x: affine(affine(x, x[0]), 2.0))
    compiled = from_module(model, torch.randn(3, 4), [{0: Dim("batch")}])
    for x in torch.randn(5, 4), torch.randn(1, 4):
        assert_close(compiled(x), model(x))


def test_what_is_missing_is_refused_by_name():
    x = torch.randn(4, 4)
    for model, given, message in (
        (Function(lambda x: torch.linalg.inv(x) + x.digamma()), x, r"linalg_inv_ex.*digamma"),
        (nn.Dropout(), x, r"call `model.eval\(\)`"),
        (nn.Linear(4, 4).double(), x.double(), "torch.float64"),
    ):
        with pytest.raises(NotImplementedError, match=message):
            from_module(model, given)
    with pytest.raises(TypeError, match=r"takes a torch\.nn\.Module, not builtin"):
        from_module(torch.relu, x)
    with pytest.raises(IndexError, match="index 7 is out of range"):
        from_module(nn.Embedding(7, 2), torch.tensor([0]))(torch.tensor([7])).numpy()


@slow
def test_an_exported_classifier_in_chromium(page, tmp_path):  # noqa: F811
    model, inputs = made(models.resnet)
    pywgsl.export(tmp_path / "web", classify=from_module(model, inputs, [{0: Dim("batch")}]))
    shutil.copy(node.HERE / "wire.mjs", tmp_path)
    batches = [torch.randn(n, 3, 33, 30) for n in (1, 5)]
    found = page.evaluate(CALLS, node.encoded([("classify", x.numpy()) for x in batches]))
    for own, x in zip(node.decoded(found), batches, strict=True):
        assert_close(own.copy(), model(x))


@pytest.mark.hub
@pytest.mark.parametrize("name", ["classify", "embed", "generate"])
def test_an_example_with_real_weights(name):
    __import__(f"examples.{name}", fromlist=["main"]).main()
