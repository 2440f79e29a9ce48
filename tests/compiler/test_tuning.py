"""What the tuning passes make of plain loops, and that those still mean what Python means."""

import json

import numpy as np
import pytest

import pywgsl
from benchmarks import plain
from pywgsl import asarray
from pywgsl.cli import main
from pywgsl.ir.target import Target
from pywgsl.runtime.commands import Capture, Dispatch
from pywgsl.stdlib import tuning

from ..support import floats, ints, ramp, run_script

LENGTHS = (0, 1, 3, 4, 5, 1023, 1025, 2051)


def launched(kernel, *arguments):
    """The WGSL that the device ran."""
    with Capture() as capture:
        kernel(*arguments)
    return "".join(each.shader.wgsl for each in capture.work if isinstance(each, Dispatch))


@pytest.mark.parametrize("offset", [0, 1, 4, 64])
def test_neighbours_of_a_view_are_left_alone(offset):
    for length in LENGTHS:
        x, whole = ramp(length + 1)[1:], asarray(wanted := -ramp(length + 72))
        wgsl = launched(plain.saxpy, x, whole[offset : offset + length])
        wanted[offset : offset + length] += 2 * x
        np.testing.assert_array_equal(whole, wanted)
    assert ("read_write> y: array<vec4f>" in wgsl) == (offset % 64 == 0)
    assert "does 4 iterations" in wgsl


def test_a_buffer_that_ends_within_a_vector():
    gpu = pywgsl.current_device().wgpu
    buffer = gpu.create_buffer_with_data(data=ramp(7), usage="STORAGE|COPY_SRC|COPY_DST")
    y = pywgsl.from_buffer(buffer, (7,), np.float32)
    assert "y: array<f32>" in launched(plain.saxpy, ramp(7), y)
    np.testing.assert_array_equal(y, 3 * ramp(7))


def test_bytes_are_stored_without_atomics():
    for length in LENGTHS[1:]:
        image, whole = np.arange(length).astype(np.uint8), pywgsl.full(length + 5, 7, np.uint8)
        assert "atomic" not in launched(plain.brighten, image, whole[:length])
        np.testing.assert_array_equal(whole, [*np.minimum(image, 200) + 55, *[7] * 5])


@pytest.mark.parametrize("shape", [(1, 1), (3, 3), (4, 70), (6, 5), (13, 300)])
def test_a_stencil_loads_each_row_once(shape):
    u, out = ramp(*shape) ** 2 % 64, np.zeros(shape, np.float32)
    fast = launched(plain.jacobi, u, out).partition("if left >= 4")[2]
    assert fast.count(" u[") + fast.count("(u[") == 14
    inner = (u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:]) / 4
    np.testing.assert_array_equal(out[1:-1, 1:-1], inner)
    assert out.sum() == inner.sum()


@pytest.mark.parametrize("count", [1, 31, 256, 1024, 1025, 4096, 4097])
def test_a_histogram_of_any_size(count, monkeypatch):
    monkeypatch.setattr(tuning, "BUSY", 3)
    x = np.random.default_rng(0).integers(-count, count, 20_001, np.int32)
    whole = asarray(np.full(count + 2, 5, np.int32))
    assert ("var<workgroup>" in launched(plain.histogram, x, whole[1:-1])) == (count <= 4096)
    np.testing.assert_array_equal(whole, [5, *np.bincount(x % count, minlength=count) + 5, 5])


def test_a_sum_by_atomics_keeps_nan_and_inf():
    for special in (np.nan, np.inf, 0):
        x, out = np.ones(5000, np.float32), floats(2)
        x[4321] = special
        plain.total(x, out)
        np.testing.assert_array_equal(out, [5001 + special])


def test_float_extremes_keep_nan(module):
    example = module("""
        @kernel
        def example(x: Array[f32], low: Array[f32], high: Array[f32]):
            for i in threads(len(x)):
                atomic_min(low, i % 2, x[i])
                atomic_max(high, 0, x[i])
    """).example
    x, low, high = ramp(3001), floats(9, 9), floats(-1)
    x[1201] = np.nan
    assert "var<workgroup>" in launched(example, x, low, high)
    np.testing.assert_array_equal([*low, *high], [1, np.nan, np.nan])


@pytest.mark.parametrize(
    "body",
    [
        "seen[i] = atomic_add(a, 0, 1)",
        "atomic_add(a, 0, 1); atomic_max(a, 1, i)",
        "atomic_add(a, 0, 1); seen[i] = a[1]",
        "atomic_add(a, 0, 1); seen[i] = alias[1]",
        "atomic_add(a, 0, 1); atomic_max(alias, 1, i)",
    ],
)
def test_atomics_that_can_be_told_apart_are_not_combined(body, module):
    example = module(f"""
        @kernel
        def example(a: Array[i32], alias: Array[i32], seen: Array[i32]):
            for i in threads(len(seen)):
                {body}
    """).example
    a, seen = asarray(ints(0, 0)), np.zeros(1030, np.int32)
    wgsl = launched(example, a, a, seen)
    assert "var<workgroup>" not in wgsl and "subgroup" not in wgsl
    assert a.numpy().tolist() == [1030, 1029 * ("max" in body)]
    assert sorted(seen) == [k * body.startswith("seen") for k in range(1030)]


def test_an_element_is_only_held_if_nothing_else_reaches_it():
    a, out = ramp(5, 5) % 3, np.ones((5, 5), np.float32)
    assert "out_held" in launched(plain.matmul, a, a, out)
    np.testing.assert_array_equal(out, a @ a + 1)
    both = asarray(np.stack([a, np.ones_like(a)]))
    assert "_held" not in launched(plain.matmul, both[0], a, both[1])
    np.testing.assert_array_equal(both[1], out)


def test_an_error_loses_no_other_threads_atomics(module):
    example = module("""
        @kernel
        def example(x: Array[i32], bins: Array[i32]):
            for i in threads(len(x)):
                bins[0] += 1000
                if x[i] < 0:
                    raise ValueError(f"{i} is negative")
                bins[0] -= 1000
                bins[x[i]] += 1
    """).example
    x, bins = np.arange(600, dtype=np.int32) % 3, pywgsl.zeros(3, np.int32)
    x[300] = -1
    with pytest.raises(ValueError, match="300 is negative"):
        example(x, bins)
    assert bins.numpy().tolist() == [1199, 200, 200]


@pytest.mark.parametrize(
    ("start", "stop"), [(2**31 - 20, 2**31 - 1), (-(2**31), -(2**31) + 2), (2**31 - 1, -(2**31))]
)
def test_an_unrolled_loop_at_the_ends_of_i32(start, stop, module):
    example = module("""
        @kernel
        def example(out: Array[i32], start: int, stop: int):
            for i in threads(len(out)):
                for k in range(start, stop, 2):
                    out[i] += k % 7 + 1
    """).example
    assert "whole_rounds" in launched(example, out := ints(0), start, stop)
    assert out[0] == sum(k % 7 + 1 for k in range(start, stop, 2))


def test_a_counter_is_no_index_in_the_rounds_that_skip_it(module):
    example = module("""
        @kernel
        def example(x: Array[i32], out: Array[i32]):
            for i in threads(len(out)):
                own = local(i32, 2)
                for k in range(4):
                    if x[k]:
                        own[k] = (5, 6)[k] + vec2i(i, 1)[k] + 12 // (3 - k)
                out[i] = own[0] + own[1]
    """).example
    assert "var k" not in launched(example, ints(1, 1, 0, 0), out := ints(0, 0))
    assert out.tolist() == [22, 23]


def test_precise_updates_are_not_regrouped(module):
    example = module("""
        @kernel
        @precise
        def example(a: Array[f32], at: Array[i32], v: float):
            for i in threads(len(at)):
                k = at[i]
                a[k] += v
                a[k] += v
    """).example
    example(a := floats(2**24, 2**24), ints(1, 0), 1.0)
    assert a.tolist() == [2**24] * 2


def test_atomics_in_a_round_that_never_comes(module):
    example = module("""
        @kernel
        def example(x: Array[i32], bins: Array[i32]):
            for i in threads(len(x)):
                for k in range(0, 6, 2):
                    if k == 3:
                        bins[x[i]] += 1
                x[i] += 1
    """).example
    example(x := ints(0, 0), bins := ints(7))
    assert [*x, *bins] == [1, 1, 7]


@pytest.mark.parametrize(
    "body", ["a, b = b, a", "own = local(f32, 64); own[b] = 1; a += int(own[a])", "h[a + n] += 1.0"]
)
def test_unrolling_is_bounded(body, module):
    example = module(f"""
        @kernel
        def example(x: Array[i32], h: Array[f16]):
            for i in threads(len(x)):
                a, b = x[i], i
                for _ in range(32):
                    for _ in range(32):
                        for n in range(32):
                            {body}
                x[i] = a
    """).example
    assert len(example._compiled(Target(tuned=True)).wgsl.splitlines()) < 400


def test_a_workgroups_loop_runs_as_written(module):
    example = module("""
        @kernel
        def example(out: Array[i32]):
            for _ in workgroups(2, size=8):
                for k in range(3):
                    atomic_add(out, 0, k)
    """).example
    wgsl = launched(example, out := ints(0))
    assert out[0] == 48 and "k < 3" in wgsl and "subgroup" not in wgsl and "_part" not in wgsl


@pytest.mark.parametrize("setting", ["0", "1"])
def test_the_environment_turns_it_off(setting, tmp_path):
    script = """
        from benchmarks.plain import saxpy
        from pywgsl.runtime.commands import Capture
        with Capture() as capture:
            saxpy(np.ones(9, np.float32), y := np.ones(9, np.float32))
        print(y.sum(), "vec4f" in capture.work[0].shader.wgsl)
    """
    assert run_script(tmp_path, script, PYWGSL_OPTIMIZE=setting) == f"27.0 {setting == '1'}\n"


def test_dump_shows_each_form(capsys):
    def dumped(*options):
        assert main(["dump", "tests.compiler.showcase:saxpy", *options]) == 0
        return capsys.readouterr().out

    device = pywgsl.current_device()
    assert "vec4f" not in dumped() + dumped("--device", device.backend)
    assert "vec4f" in dumped("--optimized") and "u32(i) / 4u" not in dumped("--optimized")
    assert "u32(i) / 4u" in dumped("--optimized", "--device", device.backend)
    assert main(["dump", "tests.compiler.showcase:saxpy", "--device", "abacus"]) == 2
    assert "no device matches 'abacus'" in capsys.readouterr().err


@pytest.mark.parametrize(("options", "workgroups"), [({}, 2), ({"optimize": False}, 8)])
def test_an_export_launches_the_form_that_it_ships(options, workgroups, tmp_path):
    with pywgsl.record() as recording:
        plain.saxpy(asarray(ramp(2000)), asarray(ramp(2000)))
    recording.export(tmp_path, **options)
    (step,) = json.loads((tmp_path / "manifest.json").read_text())["steps"]
    assert step["workgroups"] == [workgroups, 1, 1]
    assert ("vec4f" in (tmp_path / "saxpy.wgsl").read_text()) == (not options)
