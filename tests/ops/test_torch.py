"""The operators inside PyTorch: its own checks and samples, the compiler, and two small jobs."""

import contextlib
import copy
import os

import pytest
import torch
import torch.nn.functional as F
from torch import nn

from pywgsl import ops, record


def leaf(*shape):
    return torch.randn(shape, generator=torch.Generator().manual_seed(sum(shape))).requires_grad_()


def channels_last(*shape):
    return leaf(*shape).detach().contiguous(memory_format=torch.channels_last).requires_grad_()


INDEX, POOL, BOTH = (
    torch.tensor([2, 0, 2]),
    ([3, 3], [2, 2], [1, 1], True, False, None),
    [True, True],
)
CALLS = [
    ("minimum", (leaf(3, 4), leaf(4))),
    ("minimum", (channels_last(2, 3, 4, 4), leaf())),
    ("minimum_backward", (leaf(3, 4), leaf(3, 1).detach(), leaf(4).detach(), BOTH)),
    ("index_select", (leaf(2, 3, 4), -2, INDEX)),
    ("index_select_backward", (leaf(2, 3), [2, 5], 1, INDEX)),
    ("avg_pool2d", (leaf(2, 3, 6, 7), *POOL)),
    ("avg_pool2d", (channels_last(2, 3, 6, 7), *POOL)),
    ("avg_pool2d_backward", (leaf(3, 3, 3), leaf(3, 5, 5).detach(), *POOL)),
    ("grid_sample", (leaf(2, 3, 4, 5), leaf(2, 3, 3, 2), "bicubic", "border", False)),
    ("grid_sample", (leaf(1, 2, 3, 4, 5), leaf(1, 2, 3, 3, 3), "bilinear", "zeros", True)),
    (
        "grid_sample_backward",
        (
            torch.ones(1, 2, 3, 3),
            torch.ones(1, 2, 4, 5),
            leaf(1, 3, 3, 2).detach(),
            "bilinear",
            "zeros",
            True,
            BOTH,
        ),
    ),
]


@pytest.mark.parametrize(("name", "arguments"), CALLS, ids=[name for name, _ in CALLS])
def test_opcheck(name, arguments):
    ops.minimum(torch.ones(1), torch.ones(1))  # the first tensor registers the operators
    results = torch.library.opcheck(getattr(torch.ops.pywgsl, name), arguments)
    assert set(results.values()) == {"SUCCESS"}


def pipeline(module, x, grid):
    warped = module.grid_sample(x, grid, "bilinear", "border", False)
    pooled = module.avg_pool2d(module.minimum(warped, x.mean((2, 3), keepdim=True)), 2)
    return module.index_select(pooled, 1, INDEX.to(x.device))


class Torch:
    minimum, index_select, avg_pool2d = torch.minimum, torch.index_select, F.avg_pool2d
    grid_sample = staticmethod(F.grid_sample)


def outputs(function, *inputs):
    out = function(*inputs)
    return out, *torch.autograd.grad(out.square().sum(), inputs)


@pytest.mark.parametrize("dynamic", [False, True])
def test_compile_as_one_graph(dynamic):
    compiled = torch.compile(
        lambda x, grid: pipeline(ops, x, grid), fullgraph=True, dynamic=dynamic, backend="aot_eager"
    )
    inputs = leaf(2, 3, 7, 8), leaf(2, 4, 6, 2)
    torch.testing.assert_close(
        outputs(compiled, *inputs), outputs(lambda *x: pipeline(Torch, *x), *inputs)
    )


def test_tensors_come_back_on_their_device():
    device = (
        "cuda"
        if torch.cuda.is_available()
        else "mps"
        if torch.backends.mps.is_available()
        else "cpu"
    )
    inputs = [
        each.detach().to(device).requires_grad_() for each in (leaf(2, 3, 7, 8), leaf(2, 4, 6, 2))
    ]
    torch.testing.assert_close(
        outputs(lambda *x: pipeline(ops, *x), *inputs),
        outputs(lambda *x: pipeline(Torch, *x), *inputs),
    )
    assert pipeline(ops, *(each.to("meta") for each in inputs)).shape == (2, 3, 2, 3)


def test_second_derivatives():
    def penalty(module, x, limit):
        out = module.index_select(module.avg_pool2d(module.minimum(x, limit), 3, 2, 1), 1, INDEX)
        first = torch.autograd.grad(out.pow(3).sum(), (x, limit), create_graph=True)
        return torch.autograd.grad(sum(each.square().sum() for each in first), (x, limit))

    inputs = leaf(2, 3, 6, 5), leaf(3, 1, 1)
    torch.testing.assert_close(penalty(ops, *inputs), penalty(Torch, *inputs), rtol=1e-4, atol=1e-5)


def test_override_takes_every_spelling_and_ends_with_its_block():
    x, out = leaf(1, 3, 4, 4).detach(), torch.empty(0)
    calls = [
        lambda: torch.minimum(x, other=-x),
        lambda: torch.minimum(x, -x, out=out),
        lambda: x.minimum(-x),
        lambda: torch.min(x, -x),
        lambda: x.index_select(dim=1, index=INDEX),
        lambda: nn.AvgPool2d(2)(x),
        lambda: F.grid_sample(x, x[..., :2], align_corners=True),
    ]
    for call in calls:
        with record() as theirs:
            expected = call().clone()
        with record() as ours, ops.override():
            torch.testing.assert_close(call(), expected)
            assert x.min(1).values.shape == (1, 4, 4)
        assert ours.launches and not theirs.launches


@pytest.fixture(scope="module")
def opinfos():
    if not os.environ.get("CI"):
        pytest.importorskip("expecttest")
    from torch.testing._internal.common_methods_invocations import op_db

    return {info.name.removeprefix("nn.functional."): info for info in op_db}


NAMES = ["minimum", "index_select", "avg_pool2d", "grid_sample"]
OPINFO_CASES = [(name, torch.float32) for name in NAMES]
OPINFO_CASES += [
    (name, dtype)
    for name in NAMES[:2]
    for dtype in (torch.float16, torch.int64, torch.uint8, torch.bool)
]


def evaluated(info, sample, dtype):
    """An OpInfo sample's output and gradients, with its floats as `dtype`."""
    arguments = [
        x.detach().to(dtype).requires_grad_() if torch.is_tensor(x) and x.is_floating_point() else x
        for x in (sample.input, *sample.args)
    ]
    leaves = [x for x in arguments if torch.is_tensor(x) and x.requires_grad]
    out = info.op(*arguments, **sample.kwargs)
    grad = (torch.arange(out.numel()) % 3 + 1).reshape(out.shape).to(out.dtype)
    return [out.detach(), *(torch.autograd.grad(out, leaves, grad) if leaves else ())]


@pytest.mark.slow
@pytest.mark.parametrize(("name", "dtype"), OPINFO_CASES, ids=str)
def test_opinfo_samples_and_references(opinfos, name, dtype):
    """No sample is left out. Reference inputs include the samples."""
    info = opinfos[name]
    samples = list(info.reference_inputs("cpu", dtype))
    assert len(samples) >= 3
    for sample in samples:
        with ops.override():
            ours = evaluated(info, sample, dtype)
        theirs = evaluated(info, sample, dtype)
        if name in NAMES[:2]:
            torch.testing.assert_close(ours, theirs, rtol=0, atol=0, equal_nan=True)
            continue
        # PyTorch's own f32 result has rounding errors, so both are judged against float64.
        for a, b, exact in zip(ours, theirs, evaluated(info, sample, torch.float64), strict=True):
            assert (a.shape, a.dtype) == (b.shape, b.dtype)
            for measure in (torch.max, torch.mean) if a.numel() else ():
                error, peer = (measure((x - exact).abs()) for x in (a, b))
                assert error <= 4 * peer + 1e-5 * measure(exact.abs()), sample.summary()


@pytest.mark.parametrize("name", NAMES[:3])
def test_opinfo_errors(opinfos, name):
    """`grid_sample` has none."""
    cases = list(opinfos[name].error_inputs("cpu"))
    assert cases
    for case in cases:
        sample = case.sample_input
        with ops.override(), pytest.raises(case.error_type):
            opinfos[name].op(sample.input, *sample.args, **sample.kwargs)


class SpatialTransformer(nn.Module):
    def __init__(self):
        super().__init__()
        self.locate = nn.Sequential(
            nn.Conv2d(1, 4, 3), nn.AvgPool2d(2), nn.Tanh(), nn.Flatten(), nn.Linear(196, 6)
        )
        self.classify = nn.Linear(64, 3)

    def forward(self, x):
        theta = torch.eye(2, 3) + 0.3 * self.locate(x).view(-1, 2, 3)
        x = F.grid_sample(x, F.affine_grid(theta, x.shape, False), align_corners=False)
        x = torch.minimum(F.avg_pool2d(x, 2), torch.tensor(0.8))
        return self.classify(x.index_select(3, torch.arange(7, -1, -1)).flatten(1))


def test_a_spatial_transformer_follows_torchs_loss_curve():
    torch.manual_seed(0)
    images = F.interpolate(torch.randn(24, 1, 4, 4), size=16, mode="bicubic")
    labels, start, curves = torch.arange(24) % 3, SpatialTransformer(), []
    with record() as recording:
        for context in (contextlib.nullcontext(), ops.override()):
            model, losses = copy.deepcopy(start), []
            optimiser = torch.optim.SGD(model.parameters(), 0.1)
            for _ in range(25):
                optimiser.zero_grad()
                with context:
                    loss = F.cross_entropy(model(images), labels)
                loss.backward()
                optimiser.step()
                losses.append(loss.item())
            curves.append(losses)
    launched = {launch.name for launch in recording.launches}
    for backward in ("sample_slopes", "gather_slices", "spread_"):
        assert any(name.startswith(backward) for name in launched), launched
    assert curves[1] == pytest.approx(curves[0], rel=1e-3) and curves[1][-1] < 0.6 * curves[1][0]


def test_a_3d_registration_with_bicubic_sampling_converges():
    torch.manual_seed(0)
    moving = F.interpolate(torch.randn(1, 1, 4, 4, 4), size=14, mode="trilinear")
    identity = torch.eye(3, 4)[None]
    truth = identity + 0.08 * torch.randn(1, 3, 4)

    def warp(theta):
        return ops.grid_sample(
            moving, F.affine_grid(theta, moving.shape, True), "bicubic", "border", True
        )

    fixed, theta = warp(truth), identity.clone().requires_grad_()
    optimiser = torch.optim.Adam([theta], 0.02)
    for _ in range(120):
        optimiser.zero_grad()
        F.mse_loss(warp(theta), fixed).backward()
        optimiser.step()
    assert (theta - truth).abs().max() < 0.003


def test_forward_mode_is_left_out_of_a_graph():
    def tangent(x):
        return torch.func.jvp(lambda z: ops.minimum(z, x + 1), (x,), (2 * x,))[1]

    assert torch.compile(tangent, backend="eager")(torch.ones(3)).tolist() == [2, 2, 2]


def test_autocast_samples_as_torch_does():
    x, grid = leaf(1, 2, 4, 4).bfloat16(), leaf(1, 3, 3, 2)
    with torch.autocast("cpu"):
        torch.testing.assert_close(
            ops.grid_sample(x, grid), F.grid_sample(x, grid, align_corners=False)
        )


def test_misuses_that_torch_refuses():
    x = torch.arange(3.0)
    with pytest.raises(RuntimeError, match="different devices"):
        ops.index_select(x, 0, INDEX.to("meta"))
    with ops.override(), pytest.raises(RuntimeError, match="cannot take"):
        torch.minimum(x, x, out=torch.empty(3, dtype=torch.int32))
    assert ops.index_select_backward(x, x.half(), 0, INDEX).dtype == torch.float16


def test_forward_mode_through_the_registered_operators_is_refused():
    x, other = torch.ones(2), torch.full((2,), 3.0)
    ops.minimum(x, other)
    forward = torch.autograd.forward_ad
    with forward.dual_level():
        assert torch.ops.pywgsl.minimum(x, other).tolist() == [1, 1]
        with pytest.raises(NotImplementedError, match="forward-mode"):
            torch.ops.pywgsl.minimum(forward.make_dual(x, x), other)
    with pytest.raises(NotImplementedError, match="forward-mode"):
        torch.func.jvp(lambda x: torch.ops.pywgsl.minimum(x, other), (x,), (x,))


def test_pytorchs_switch_for_determinism_counts():
    image, grid = torch.ones(1, 1, 2, 2, requires_grad=True), torch.zeros(1, 1, 1, 2)
    rows, index = torch.zeros(2, 3, requires_grad=True), torch.arange(5000) % 2
    grad = torch.randn(5000, 3, generator=torch.Generator().manual_seed(0))
    try:
        torch.use_deterministic_algorithms(True)
        with pytest.raises(RuntimeError, match="does not have a deterministic implementation"):
            ops.grid_sample(image, grid).sum().backward()
        ops.index_select(rows, 0, index).backward(grad)
        assert torch.equal(rows.grad, torch.zeros(2, 3).index_add_(0, index, grad))
        torch.use_deterministic_algorithms(True, warn_only=True)
        with pytest.warns(UserWarning, match="does not have a deterministic implementation"):
            ops.grid_sample(image, grid).sum().backward()
    finally:
        torch.use_deterministic_algorithms(False)
