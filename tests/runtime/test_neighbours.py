"""Other wgpu code, other processes, and arrays from elsewhere."""

import os
import pickle
import warnings

import numpy as np
import pytest
import wgpu

import pywgsl
from pywgsl import Array, DeviceError, checked, f32, from_buffer, i32, kernel, threads

from ..support import floats, ints, python, run_script
from .test_calls import saxpy
from .test_devices import KERNEL


class Lends:
    def __init__(self, array):
        self.array = array

    def __array__(self, dtype=None, copy=None):
        return self.array


class Copies(Lends):
    def __array__(self, dtype=None, copy=None):
        return self.array.copy()


class DLPack:
    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


def mapped(array, path):
    result = np.memmap(path, array.dtype, "w+", shape=array.shape)
    result[...] = array
    return result


def unaligned(array, path):
    return np.frombuffer(bytearray(b"\0" + array.tobytes()), array.dtype, offset=1)


@pytest.mark.parametrize(
    "make",
    [
        mapped,
        unaligned,
        lambda x, _: x.astype(">f4"),
        lambda x, _: Lends(x),
        lambda x, _: DLPack(x),
        lambda x, _: memoryview(x),
    ],
    ids=["memory-mapped", "unaligned", "big-endian", "__array__", "DLPack", "memoryview"],
)
def test_arrays_as_people_have_them(make, tmp_path):
    x, y = make(floats(1, 2, 3), tmp_path / "x"), make(floats(10, 20, 30), tmp_path / "y")
    saxpy(x, y, np.float32(2))
    saxpy(y, y, np.array(1))
    assert pywgsl.asarray(y).numpy().tolist() == [24, 48, 72]


def test_arrays_that_would_lose_something_are_refused():
    with pytest.raises(ValueError, match="`y`, which is a Copies that only lends a copy"):
        saxpy(floats(1), Copies(floats(1)))
    with pytest.raises(TypeError, match="mask"):
        saxpy(np.ma.masked_array(floats(1)), floats(1))


def test_a_buffer_of_other_wgpu_code_is_used_in_place():
    gpu = pywgsl.current_device().wgpu.adapter.request_device_sync()
    buffer = gpu.create_buffer_with_data(data=floats(1, 2, 3, 4), usage="STORAGE|COPY_SRC|VERTEX")
    x, y = from_buffer(buffer, 2), from_buffer(buffer, 2, f32, offset=8)
    saxpy(x, y, 10.0)
    assert gpu.queue.read_buffer(buffer).cast("f").tolist() == [1, 2, 13, 24]
    assert y.device.wgpu is gpu and y.buffer is buffer
    with pytest.raises(DeviceError, match="COPY_DST"):
        y[...] = floats(0, 0)
    with pytest.raises(ValueError, match="do not lie within"):
        from_buffer(buffer, 5)
    with pytest.raises(ValueError, match="STORAGE"):
        from_buffer(gpu.create_buffer(size=4, usage="VERTEX"), 1)


def test_a_buffer_that_its_owner_destroys_or_maps(tmp_path):
    script = """
    def attempt(action):
        try:
            action()
        except DeviceError:
            print("refused")

    kept, x = zeros(4, i32), zeros(4, i32)
    with record() as recording:
        bump(x)
    buffer = x.buffer
    bump(x)
    bump(kept)
    buffer.destroy()
    for action in (lambda: bump(x), x.numpy, recording.replay):
        attempt(action)
    held = current_device().wgpu.create_buffer(size=16, usage="STORAGE", mapped_at_creation=True)
    attempt(lambda: bump(from_buffer(held, 4, i32)))
    print(kept.numpy()[0])
    """
    assert run_script(tmp_path, KERNEL + script).split() == ["refused"] * 4 + ["1"]


def test_memory_is_counted_reused_and_released():
    with pywgsl.use_device(pywgsl.current_device().wgpu.adapter.request_device_sync()):
        x = pywgsl.zeros(2**18)
        for _ in range(50):
            saxpy(x, pywgsl.zeros(2**18))
        expected = {
            "used_bytes": 2**20,
            "cached_bytes": 2**20,
            "peak_bytes": 2**21,
            "buffers_created": 2,
        }
        assert pywgsl.memory_stats() == expected
        pywgsl.empty_cache()
        assert pywgsl.memory_stats()["cached_bytes"] == 0
        for size in range(1, 3000):  # none is ever used again
            pywgsl.empty(size * 3000, np.uint8)
        assert pywgsl.memory_stats()["cached_bytes"] <= 2**28


def test_a_full_device_empties_the_pool_and_tries_again(monkeypatch):
    gpu = pywgsl.current_device().wgpu
    create, y = gpu.create_buffer, pywgsl.zeros(1)

    def scarce(size, usage):
        if size > 2**24 or pywgsl.memory_stats()["cached_bytes"]:
            raise wgpu.GPUOutOfMemoryError("out of memory")
        return create(size=size, usage=usage)

    pywgsl.empty_cache()
    saxpy(pywgsl.full(1, 3.0), y)
    with monkeypatch.context() as patch:
        patch.setattr(gpu, "create_buffer", scarce)
        assert pywgsl.empty(2**20).size == 2**20
        with pytest.raises(DeviceError, match="no room for another 33,554,432 bytes"):
            pywgsl.empty(2**23)
    assert y.numpy()[0] == 6


def test_ctrl_c_at_any_moment_loses_nothing(tmp_path):
    script = """
    import signal, threading, time, _thread

    def press(delay, stopped):
        # Python drops an interrupt that arrives in a finaliser, so people press again.
        time.sleep(delay)
        _thread.interrupt_main()
        while not stopped.wait(5):
            _thread.interrupt_main()

    signal.signal(signal.SIGINT, signal.default_int_handler)
    x, kept = zeros(2**18, i32), zeros(4, i32)
    bump(x), bump(kept), x.numpy()
    for attempt in range(30):
        bump(kept)
        stopped = threading.Event()
        presser = threading.Thread(target=press, args=(0.002 + attempt / 3000, stopped))
        try:
            presser.start()
            while True:
                bump(x)
                x[...] = x.numpy()
        except KeyboardInterrupt:
            stopped.set()
        presser.join()
    print(kept.numpy()[0])
    """
    assert run_script(tmp_path, KERNEL + script) == "31\n"


def test_loops_that_the_driver_cuts_short_never_go_unnoticed():
    @kernel
    def count(x: Array[i32]):
        for _ in threads(1):
            for _k in range(x[0]):
                x[1] += 1

    with pywgsl.use_device(pywgsl.current_device().wgpu.adapter.request_device_sync()):
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            count(x := ints(60_000, 0))
            assert x[1] == 60_000 and not caught
            for _ in range(2):
                count(x := ints(70_000, 0))
        messages = [str(each.message) for each in caught]
        if x[1] == 70_000:
            assert not messages
            return
        assert len(messages) == 2
        assert all("`count`: this driver ended a thread's loops" in each for each in messages)
        with checked(), pytest.raises(RuntimeError, match="65,535 iterations"):
            count(ints(70_000, 0))


def test_importable_kernels_pickle_by_name():
    assert pickle.loads(pickle.dumps(saxpy)) is saxpy
    narrowed = pickle.loads(pickle.dumps(saxpy.specialize(x=Array[i32])))
    assert "x: array<i32>" in narrowed.wgsl


def test_multiprocessing_workers(tmp_path):
    script = """
    import multiprocessing

    def work(function, x):
        function(x)
        return x.tolist()

    if __name__ == "__main__":
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            print(pool.apply(work, (bump, np.arange(3))))
    """
    assert run_script(tmp_path, KERNEL + script) == "[1, 2, 3]\n"


def test_dask_workers_get_kernels_whose_source_they_cannot_read():
    if not os.environ.get("CI"):
        pytest.importorskip("distributed")
    script = """
import os, dask.array, distributed, numpy as np
from pywgsl import Array, elementwise, f32, kernel, threads

def clamped(x, i):
    return x[min(max(i, 0), len(x) - 1)]

@kernel
def smooth(x: Array[f32], out: Array[f32]):
    for i in threads(len(x)):
        out[i] = clamped(x, i - 1) + x[i] + clamped(x, i + 1)

@elementwise
def twice(v):
    return 2 * v

def block(x):
    smooth(x, out := np.empty_like(x))
    return twice(out)

x = np.arange(1000, dtype=f32) % 17
local = {"host": "127.0.0.1", "dashboard_address": None}
with distributed.Client(n_workers=2, threads_per_worker=1, **local) as client:
    blocks = dask.array.from_array(x, 100)
    result = dask.array.map_overlap(block, blocks, depth=1, boundary="nearest", meta=x[:0])
    result = result.compute()
    workers = client.run(lambda: "wgpu" in __import__("sys").modules)
expected = 2 * np.convolve(np.pad(x, 1, "edge"), [1, 1, 1], "valid")
print(np.array_equal(result, expected), *workers.values())
"""
    result = python("-c", script)
    assert result.stdout == "True True True\n", result.stderr
