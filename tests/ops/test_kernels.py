"""Every kernel of every operator: reached, right, free of faults and races, and portable."""

import importlib
import pkgutil

import pytest
import torch

import pywgsl
from benchmarks.calls import Call, converted
from pywgsl import Kernel, checked, ops, record

from .. import tint

pytestmark = pytest.mark.usefixtures("always_gathering")


def data(*shape):
    return torch.randn(shape)


def last(*shape):
    return data(*shape).movedim(1, -1).contiguous().movedim(-1, 1)


def pick(length, count):
    return torch.randint(length, (count,))


def grid(*shape):
    """It reaches past the edges, and f16 holds it exactly."""
    return (torch.randint(-300, 300, shape) * 2 + 1) / 512


def shifted(*sizes):
    """A grid whose points lie a pixel apart, and partly outside."""
    axes = torch.meshgrid(*((torch.arange(n) * 2 + 3.75) / n - 1 for n in sizes), indexing="ij")
    return (torch.stack(axes[::-1], -1)[None] * 512).round() / 512


def case(forward, backward, operator, *arguments):
    """The kernels that each pass has to launch, among others."""
    return pytest.param(operator, arguments, forward, backward, id=f"{forward}-{backward}")


def sampled(backward, input, grid, mode, padding, aligned=False, forward="sample"):
    return case(forward, backward, "grid_sample", input, grid, mode, padding, aligned)


torch.manual_seed(0)
SELECT, POOL = "index_select", "avg_pool2d"
GATHER = "note_points gather_points "
BOTH, RUNS = "scatter_samples sample_slopes", "scatter_runs sample_slopes"
CASES = [
    case("smaller_runs", "share_between", "minimum", last(2, 3, 4), last(2, 3, 4)),
    case("smaller_runs", "share_runs", "minimum", data(3, 15), data(15)),
    case("smaller_runs", "share_and_fold", "minimum", data(3, 1, 8), data(2, 3, 37, 8)),
    case("smaller_runs", "share_and_fold add_folded", "minimum", last(35, 3, 2, 4), data(3, 1, 1)),
    case("smaller_elements", "add_folded", "minimum", data(3, 41, 5), data(3, 1, 1)),
    case("select_slices", "gather_slices add_others", SELECT, data(9, 64), 0, pick(3, 21)),
    case("select_slices", "invert_index", SELECT, data(11, 10, 6), 1, pick(10, 9)),
    case("select_slices", "add_slices", SELECT, data(5, 6), 0, pick(5, 33)),
    case("select_columns", "add_slices", SELECT, data(7, 40, 2), 1, pick(40, 33)),
    case("select_columns", "gather_slices", SELECT, last(17, 4, 3, 4), 3, pick(4, 5)),
    case("check_positions", "check_positions", SELECT, data(0, 5), 1, pick(5, 3)),
    case("pool_tiles", "spread_tiles", POOL, data(1, 2, 16, 16), 2),
    case("pool_tiles", "spread_tiles", POOL, data(1, 2, 10, 16), 3, 1, 1, False, False),
    case("pool_tiles", "spread_tiles", POOL, data(1, 2, 15, 15), 3, 1, 1),
    case("pool_tiles", "spread_tiles", POOL, data(1, 2, 14, 14), 3, 2, 1, True),
    case("pool_tiles", "spread_tiles", POOL, data(1, 12, 12), 11, 1, 5, False, True, -3),
    case("pool_tiles", "spread_tiles", POOL, data(1, 11, 8), (2, 3), (5, 4), 1),
    case("pool_tiles", "spread_windows", POOL, data(1, 2, 12, 11), 3, 3, 1, True, False),
    case("pool_tiles", "spread_tiles", POOL, data(1, 22, 24), 19, 1, 9, False, False),
    case("pool_tiles", "spread_windows", POOL, data(1, 19, 23), 9, 2, 2, True, True, 5),
    case("pool_windows", "spread_along", POOL, data(1, 5, 45), (2, 40), (1, 2), (0, 3)),
    case("pool_planes", "spread_planes_runs", POOL, data(3, 17, 7, 7), 7),
    case("pool_planes", "spread_planes_elements", POOL, data(3, 33, 3, 5), (3, 5)),
    case("pool_planes", "spread_planes_runs", POOL, data(1, 9, 16, 16), 16),
    case("pool_windows", "spread_windows", POOL, data(2, 9, 50), (2, 20), (1, 7), (1, 10), True),
    case("pool_windows", "spread_windows", POOL, last(2, 4, 9, 11), 3, 2, 1, True, False),
    case("pool_windows", "spread_windows", POOL, last(1, 3, 12, 13), 9, 1, 3, False, False),
    case("pool_windows", "spread_along", POOL, last(1, 4, 18, 17), 17, 1, 2),
    case("pool_windows", "spread_planes_runs", POOL, last(2, 8, 9, 10), (9, 10)),
    case("pool_large_windows", "spread_windows", POOL, data(1, 30, 31), 20, 9, 7, True),
    case("pool_large_windows", "spread_planes_runs", POOL, data(1, 70, 60), (70, 60)),
    sampled("both_gradients", data(2, 2, 5, 6), grid(2, 3, 3, 2), "bilinear", "zeros", False),
    sampled(RUNS, data(1, 21, 3, 4), grid(1, 4, 4, 2), "bicubic", "border", True),
    sampled(BOTH, last(2, 6, 4, 5), grid(2, 3, 2, 2), "bilinear", "border", True),
    sampled(BOTH, last(1, 4, 3, 4, 5), grid(1, 2, 3, 4, 3), "bilinear", "zeros", True),
    sampled(BOTH, data(1, 2, 3, 4, 5), grid(1, 2, 1, 3, 3), "bicubic", "border", True),
    sampled("scatter_samples", data(1, 9, 5, 6), grid(1, 4, 4, 2), "nearest", "zeros", False),
    sampled(RUNS, data(1, 24, 3, 4), grid(1, 7, 6, 2), "bilinear", "reflection", False),
    sampled(RUNS, last(1, 8, 3, 8), shifted(3, 8), "bicubic", "zeros", False),
    sampled(RUNS, last(1, 8, 2, 2, 8), shifted(2, 2, 8), "bilinear", "border", False),
    sampled(GATHER + "both_gradients", data(1, 3, 3, 5, 4), shifted(3, 5, 4), "bilinear", "zeros"),
    sampled(GATHER + "sample_slopes", data(2, 19, 5, 4), grid(2, 4, 5, 2), "bilinear", "border"),
    sampled(GATHER + "both_gradients", data(1, 1, 6, 7), shifted(6, 7), "bicubic", "reflection"),
    sampled(GATHER + "scatter_samples", data(2, 13, 3, 4), grid(2, 4, 3, 2), "nearest", "zeros"),
    sampled(RUNS + " add_folded", last(1, 96, 3, 4), grid(1, 2, 3, 2), "bilinear", "zeros"),
    sampled(RUNS + " add_folded", last(1, 16, 3, 4), grid(1, 2, 3, 2), "bicubic", "border"),
    sampled("", data(2, 9, 3, 4), grid(2, 5, 5, 2), "bicubic", "zeros", forward="pack_channels"),
]
# With whole words in f32 these take another path in f16, or the other way round.
SINGLE = [case("select_staged", "gather_staged", SELECT, data(64, 520), 1, pick(520, 701))]
SINGLE += [case("select_strided", "add_slices", SELECT, data(3, 7, 6)[1:, 1:, :5], 1, pick(6, 4))]
SINGLE += [case("select_slices", "", SELECT, data(2100, 1024), 0, pick(2100, 3))]
SINGLE += [case("smaller_elements", "", "minimum", (2e10 * last(2, 3, 4)).long(), pick(9, 4) << 31)]
HALF = [
    case("select_bytes", "gather_slices", SELECT, data(65, 9), 1, pick(9, 7)),
    case("select_bytes", "add_slices", SELECT, data(9, 3), 0, pick(9, 7)),
]


def run(operator, arguments, forward, backward, dtype):
    arguments = converted(arguments, lambda x: x.to(dtype) if x.is_floating_point() else x)
    for is_backward, expected in ((False, forward), (True, backward)):
        if not expected:
            continue
        call = Call(operator, arguments, is_backward)
        with checked(), record() as recording:
            call.check()
        assert set(expected.split()) <= {launch.name for launch in recording.launches}


@pytest.mark.usefixtures("gpu_and_simulator")
@pytest.mark.parametrize(("operator", "arguments", "forward", "backward"), CASES + SINGLE)
def test_in_f32(operator, arguments, forward, backward):
    run(operator, arguments, forward, backward, torch.float32)


@pytest.mark.slow
@pytest.mark.parametrize(("operator", "arguments", "forward", "backward"), CASES + SINGLE)
def test_tuned_and_without_checks(operator, arguments, forward, backward):
    for is_backward in (False, True)[: 1 + bool(backward)]:
        Call(operator, arguments, is_backward).check()


@pytest.mark.slow
@pytest.mark.parametrize(("operator", "arguments", "forward", "backward"), CASES + HALF)
def test_in_f16(operator, arguments, forward, backward):
    run(operator, arguments, forward, backward, torch.float16)


@pytest.mark.slow
@pytest.mark.parametrize(("operator", "arguments", "forward", "backward"), CASES[::3] + HALF)
def test_in_f16_in_the_simulator(operator, arguments, forward, backward):
    with pywgsl.use_device("sim"):
        run(operator, arguments, forward, backward, torch.float16)


def has_loop(kernel):
    return {"threads", "workgroups"} & set(kernel.__wrapped__.__code__.co_names)


def operator_kernels():
    modules = pkgutil.walk_packages(ops.__path__, "pywgsl.ops.")
    members = (vars(importlib.import_module(module.name)).values() for module in modules)
    return {x.__name__ for each in members for x in each if isinstance(x, Kernel) and has_loop(x)}


def test_the_cases_name_every_kernel():
    kernels = operator_kernels()
    named = {x for each in CASES + SINGLE + HALF for x in " ".join(each.values[2:]).split()}
    assert kernels and kernels <= named


@pytest.mark.slow
def test_tint_accepts_every_shader_within_the_default_limits():
    with record() as recording:
        for each in CASES + SINGLE + HALF:
            operator, arguments, *_ = each.values
            if any(each is half for half in HALF):
                arguments = [arguments[0].half(), *arguments[1:]]
            for backward in (False, True)[: 1 + arguments[0].is_floating_point()]:
                Call(operator, arguments, backward).on_device()
    tint.assert_accepts(*{launch.wgsl for launch in recording.launches})
