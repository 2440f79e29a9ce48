"""Choosing a device, and the uses of one that could abort or hang the process."""

import os

import numpy as np
import pytest

import pywgsl
from pywgsl import DeviceError, current_device, use_device
from pywgsl.runtime.gpu import adapter

from ..support import floats, python, run_script
from .test_calls import saxpy

KERNEL = """
    @kernel
    def bump(x: Array[i32]):
        for i in threads(len(x)):
            x[i] += 1
"""


def test_choosing_by_backend_name_or_object():
    device = current_device()
    for choice in (device.backend, device, device.wgpu):
        with use_device(choice) as chosen:
            assert chosen is current_device() is device
    with use_device(device.name[:4].upper()) as chosen:
        assert chosen.name[:4] == device.name[:4]
    with (
        pytest.raises(DeviceError, match="no device matches 'abacus'; this machine has"),
        use_device("abacus"),
    ):
        pass


def test_the_environment_variables():
    script = "import pywgsl; print(pywgsl.current_device().backend)"
    backend = current_device().backend
    result = python("-c", script, PYWGSL_DEVICE=backend, XDG_RUNTIME_DIR="")
    assert result.stdout == backend + "\n" and "XDG" not in result.stderr
    assert "no device matches" in python("-c", script, PYWGSL_DEVICE="abacus").stderr
    fault = "from tests.runtime.test_calls import *; saxpy(floats(1), floats(1, 2))"
    assert "IndexError" in python("-c", fault, PYWGSL_CHECK="1").stderr


def test_a_device_with_the_default_limits_of_browsers():
    limits = {
        "max-compute-workgroup-storage-size": 16384,
        "max-compute-invocations-per-workgroup": 256,
    }
    here = pywgsl.asarray(floats(1))
    with use_device(current_device().wgpu.adapter.request_device_sync(required_limits=limits)):
        there = pywgsl.asarray(floats(5))
    saxpy(floats(1), there)
    assert there.numpy()[0] == 7 and there.device is not here.device
    with pytest.raises(DeviceError, match=r"`x` is on .* but `y` is on"):
        saxpy(here, there)


def test_threads_dropped_arrays_and_exit_with_work_pending(tmp_path):
    script = """
    from concurrent.futures import ThreadPoolExecutor

    def work(seed):
        x = full(100 + seed, seed)
        for _ in range(50):
            bump(x)
            bump(zeros(1000, i32))
        bump(host := x.numpy())
        return int(host[-1]) - seed

    print(set(ThreadPoolExecutor(8).map(work, range(32))))
    for _ in range(30):
        bump(zeros(10**5, i32))
    """
    assert run_script(tmp_path, KERNEL + script) == "{51}\n"


@pytest.mark.skipif(not hasattr(os, "fork"), reason="this system has no fork")
def test_a_forked_child_gets_an_error(tmp_path):
    script = """
    import os
    bump(np.zeros(1, i32))
    if os.fork() == 0:
        try:
            bump(np.zeros(1, i32))
        except DeviceError as error:
            print(error, flush=True)
        os._exit(0)
    os.wait()
    """
    assert "spawn" in run_script(tmp_path, KERNEL + script)


def test_an_array_that_dies_in_a_reference_cycle(tmp_path):
    script = """
    import gc
    box = [zeros(4, i32)]
    box.append(box)
    del box
    gc.collect()
    bump(x := zeros(4, i32))
    print(x.numpy())
    """
    assert run_script(tmp_path, KERNEL + script) == "[1 1 1 1]\n"


def test_every_limit_and_a_second_device_raise_and_cost_no_queued_work(tmp_path):
    script = """
    @kernel
    def greedy(
        count: int, size: Const[int], words: Const[int], many: tuple[int, ...], *xs: Array[i32]
    ):
        tile = shared(i32, words)
        for _ in workgroups(count, count, size=size):
            xs[0][0] = tile[0] + sum(many) + sum(x[0] for x in xs)

    adapter = current_device().wgpu.adapter
    elsewhere = zeros(1, i32)
    limits = {"max-storage-buffers-per-shader-stage": 8, "max-buffer-size": 2**20}
    limits["max-storage-buffer-binding-size"] = 2**16
    with use_device(adapter.request_device_sync(required_limits=limits)):
        x = zeros(1, i32)
        for action in (
            lambda: greedy(1, 4096, 1, (), x),
            lambda: greedy(1, 1, 10**5, (), x),
            lambda: greedy(10**5, 1, 1, (), x),
            lambda: greedy(1, 1, 1, (0,) * 2000, x),
            lambda: greedy(1, 1, 1, (), *(zeros(1, i32) for _ in range(9))),
            lambda: greedy(1, 1, 1, (), x, zeros(2**15, i32)),
            lambda: zeros(2**20),
            lambda: greedy(1, 1, 1, (), x, elsewhere),
        ):
            bump(x)
            try:
                action()
            except DeviceError as error:
                print(error)
        print(x.numpy()[0])
    """
    expected = [
        "max-compute-invocations-per-workgroup",
        "max-compute-workgroup-storage-size",
        "32-bit index",
        "limit of 1,024",
        "max-storage-buffers-per-shader-stage",
        "max-storage-buffer-binding-size",
        "max-buffer-size",
        "is on <Device",
        "8",
    ]
    for line, text in zip(
        run_script(tmp_path, KERNEL + script).splitlines(), expected, strict=True
    ):
        assert text in line


@pytest.mark.parametrize("call", ["use_device('sim')", "checked()", "record()", "profile()"])
def test_a_block_that_is_never_entered_warns(call):
    with pytest.warns(RuntimeWarning, match="applies only within its block") as caught:
        exec(compile(f"pywgsl.{call}", "script.py", "exec"))
    assert [each.filename for each in caught] == ["script.py"]


def test_a_block_may_decorate_a_function(recwarn):
    @pywgsl.use_device("sim")
    def backend():
        return pywgsl.current_device().backend

    assert backend() == backend() == "sim"
    assert not recwarn


def test_a_large_launch_starts_at_once_unless_work_is_held_to_be_timed():
    device, x = pywgsl.current_device(), pywgsl.zeros(2**21)
    for hold in (False, True):
        device.wait(hold)
        for _ in range(2):
            x += 1
        assert device._batch.submits == (not hold)


@pytest.mark.parametrize(("length", "most"), [(2**20, 63), (4, 255)])
def test_large_launches_are_submitted_in_shorter_batches(length, most):
    device, x, waiting = pywgsl.current_device(), pywgsl.zeros(length), []
    device.wait()
    for _ in range(3 * most):
        x += 1
        waiting.append(len(device._batch.steps))
    assert max(waiting) == most
    assert (x.numpy() == len(waiting)).all()


def test_synchronize_waits_once_for_work_that_may_raise(monkeypatch):
    x, index, waits = pywgsl.zeros(4), pywgsl.zeros(2, np.int32), []
    pywgsl.ops.index_select(x, 0, index)
    wait = adapter.wait_for_queue
    monkeypatch.setattr(adapter, "wait_for_queue", lambda gpu: waits.append(wait(gpu)))
    pywgsl.synchronize()
    assert len(waits) == 1
