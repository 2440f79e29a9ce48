"""Every write to device memory is a command, so recordings and plans see all of them."""

import pickle
import types

import numpy as np
import pytest
import torch

import pywgsl
from examples.mandelbrot import mandelbrot
from pywgsl import (
    Array,
    asarray,
    f16,
    f32,
    i32,
    kernel,
    mat2x2f,
    planned,
    record,
    threads,
    u8,
    u32,
    vec2f,
    zeros,
)
from pywgsl.runtime.commands import Capture, Transferred

from ..support import ROOT, floats, ramp, run_script
from .test_calls import saxpy
from .test_devices import KERNEL

DTYPES = [f32, f16, i32, u32, u8, bool]


def transfers(capture):
    return [each for each in capture.commands if isinstance(each, Transferred)]


@pytest.mark.usefixtures("gpu_and_simulator")
@pytest.mark.parametrize("dtype", [*DTYPES, np.int64, np.int16, np.float64, np.complex64])
@pytest.mark.parametrize("index", [..., 0, np.s_[1:, ::2], np.s_[2, 3]])
def test_a_fill_stays_on_the_device_and_is_replayed(dtype, index):
    expected = ramp(3, 5).astype(dtype)
    x = asarray(expected)
    with record() as recording, Capture() as capture:
        x[index] = 0
    x[...] = expected
    recording.replay()
    expected[index] = 0
    assert np.array_equal(x.numpy(), expected) and not transfers(capture)


@pytest.mark.parametrize("source", [*DTYPES, np.int64])
@pytest.mark.parametrize("target", [*DTYPES, np.float64])
def test_a_strided_copy_casts_as_numpy_does_and_follows_its_source(source, target):
    values = (ramp(3, 2) * 37.5 - 37.5).astype(source)
    a, b, expected = zeros((3, 2), source), zeros((3, 4), target), np.zeros((3, 4), target)
    with record() as recording, Capture() as capture:
        b[:, :2] = a
        whole = asarray(a, target)
    a[...] = values
    expected[:, :2] = values
    recording.replay()
    assert np.array_equal(b.numpy(), expected) and np.array_equal(whole.numpy(), expected[:, :2])
    assert not transfers(capture)


@pytest.mark.usefixtures("gpu_and_simulator")
def test_assignments_that_overlap_broadcast_or_wrap():
    x, expected = asarray(ramp(4, 6)), ramp(4, 6)
    for each in (x, expected):
        each[...] = each[::-1]
        each[1:] = each[:-1]
        each[:, ::2] = each[0, :3]
        each[0, 1::2] = floats(7, 8, 9)
    assert np.array_equal(x.numpy(), expected)
    wide, narrow = asarray(np.int32([-1, 300])), zeros(2, u8)
    narrow[...] = wide
    assert narrow.numpy().tolist() == [255, 44]
    with pytest.raises(OverflowError, match="does not fit"):
        asarray(wide, u8)


def test_arrays_of_matrices_and_the_components_of_vectors():
    assert zeros(4, mat2x2f).numpy().tolist() == np.zeros((4, 2, 2)).tolist()
    assert pywgsl.full(3, mat2x2f(1, 2, 3, 4)).numpy().tolist() == [[[1, 2], [3, 4]]] * 3
    assert pywgsl.full(3, vec2f(1, 2)).components.numpy().tolist() == [[1, 2]] * 3


def test_torch_takes_a_device_array():
    assert torch.as_tensor(asarray(ramp(2, 3)).T).tolist() == ramp(2, 3).T.tolist()


@pytest.mark.usefixtures("gpu_and_simulator")
def test_int64_that_is_only_written_may_hold_anything():
    @kernel
    def number(out: Array[i32]):
        for i in threads(len(out) - 1):
            out[i] = -i

    number(out := np.full(4, 2**40))
    assert out.tolist() == [0, -1, -2, 2**40]


GAIN, SETTINGS, TABLE = 2.0, types.SimpleNamespace(gain=2.0), {"gain": [2.0]}


class Config:
    gain = 2.0

    def current(self):
        return self.gain


CONFIG = Config()


def gain():
    return GAIN


@pytest.mark.parametrize(
    ("read", "change"),
    [
        (lambda: GAIN, lambda patch: patch.setitem(globals(), "GAIN", 3.0)),
        (lambda: gain(), lambda patch: patch.setitem(globals(), "GAIN", 3.0)),
        (lambda: SETTINGS.gain, lambda patch: patch.setattr(SETTINGS, "gain", 3.0)),
        (lambda: CONFIG.current(), lambda patch: patch.setattr(CONFIG, "gain", 3.0)),
        (lambda: Config.gain, lambda patch: patch.setattr(Config, "gain", 3.0)),
        (lambda: TABLE["gain"][0], lambda patch: patch.setitem(TABLE, "gain", [3.0])),
    ],
)
def test_a_plan_follows_what_its_function_reads(read, change, monkeypatch):
    runs = []

    @planned
    def inner(x):
        runs.append(None)
        saxpy(x, out := pywgsl.zeros_like(x), read())
        return out

    x, outer = asarray(floats(1)), planned(lambda x: inner(x))
    assert [float(outer(x)[0]) for _ in range(3)] == [2, 2, 2] and len(runs) == 1
    change(monkeypatch)
    assert [float(outer(x)[0]) for _ in range(3)] == [3, 3, 3] and len(runs) == 2


def test_pickles_of_the_first_release_load():
    things = pickle.loads((ROOT / "tests/data/released.pickle").read_bytes())
    assert things["kernel"] is mandelbrot and things["bindings"] == mandelbrot.bindings
    assert things["timing"] == pywgsl.Timing(1.0, None, 0.5) and things["entry"].seconds == 2.0
    assert things["functions"][0] is pywgsl.cdiv and things["functions"][3] is pywgsl.subgroup_sum


@pytest.mark.slow
def test_real_signals_never_hang_a_read(tmp_path):
    script = """
    import signal

    armed = False

    def press(*_):
        if armed:
            signal.raise_signal(signal.SIGINT)

    signal.signal(signal.SIGALRM, press)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    x = zeros(64, i32)
    bump(x), x.numpy()
    for attempt in range(3000):
        try:
            try:
                armed = True
                # It repeats, since Python drops an interrupt that arrives in a finaliser.
                signal.setitimer(signal.ITIMER_REAL, 1e-4 + attempt % 100 * 2e-5, 0.05)
                while True:
                    x.numpy()
            finally:
                armed = False
        except KeyboardInterrupt:
            armed = False
        assert x.numpy()[0] == 1
    signal.setitimer(signal.ITIMER_REAL, 0)
    print("done")
    """
    assert run_script(tmp_path, KERNEL + script) == "done\n"


def test_a_lost_device_raises_and_leaves_the_others_usable(tmp_path):
    script = """
    usual, gpu = zeros(4, i32), current_device().wgpu.adapter.request_device_sync()
    with use_device(gpu):
        x = zeros(4, i32)
        bump(x), x.numpy(), bump(x)
        gpu.destroy()
        for action in (
            x.numpy, synchronize, lambda: zeros(10**6), lambda: asarray([1]), empty_cache,
            lambda: bump(np.zeros(4, i32)), lambda: asarray(np.zeros(10**6, i32)),
        ):
            try:
                action()
            except DeviceError as error:
                print("lost" in str(error))
    bump(usual), synchronize()
    print(usual.numpy()[0])
    """
    assert run_script(tmp_path, KERNEL + script).split() == ["True"] * 7 + ["1"]


def test_a_staging_buffer_gets_the_pools_room(monkeypatch):
    import wgpu

    gpu = pywgsl.current_device().wgpu.adapter.request_device_sync()
    with pywgsl.use_device(gpu):
        x, _ = asarray(floats(1, 2)), zeros(2**20).size
        create = gpu.create_buffer

        def full_device(**options):
            if pywgsl.memory_stats()["cached_bytes"]:
                raise wgpu.GPUValidationError("Not enough memory left")
            return create(**options)

        monkeypatch.setattr(gpu, "create_buffer", full_device)
        assert pywgsl.memory_stats()["cached_bytes"] and x.numpy().tolist() == [1, 2]
