"""Arrays that are too large for one binding. The device claims a limit of a few thousand bytes."""

import numpy as np
import pytest

import pywgsl
import pywgsl.array as xp
from pywgsl.runtime.limits import BINDING_SIZE

from .support import assert_matches, sample

ARRAYS = {"x": sample((90, 70)), "v": sample(70), "n": sample(6000, "i4", most=40)}
ARRAYS["w"] = sample((70, 3))
CALLS = """
x * v + x.T.T | x.T - 1 | v[:, None] * v | xp.ones((90, 70)) | xp.arange(9, 9000, dtype=xp.int32)
x.sum() | x.sum(0) | x.T.max(0) | x.mean(1) | x.std() | (n > 0).all() | xp.count_nonzero(x > 0)
n.argmax() | x.argmin(0) | x.argmax(1) | xp.sort(x) | xp.cumulative_sum(x, axis=0)
xp.cumulative_sum(n, include_initial=True) | x @ w | x.T @ x | v @ x.T | w @ w.T | n @ n
x[x > 0] | xp.nonzero(x > 0) | x[n[:9]] | x[:, n[:9]] | v[n] | x[n[:9], n[9:18]] | xp.concat([x, x])
"""


@pytest.fixture(autouse=True)
def small_bindings(monkeypatch):
    device = pywgsl.current_device()
    monkeypatch.setitem(device.own_limits, BINDING_SIZE, 12_288)
    monkeypatch.setattr(device, "largest_binding", 12_288)


@pytest.mark.parametrize("call", CALLS.strip().replace("\n", " | ").split(" | "))
def test_the_work_is_cut(call):
    found = eval(call, {"xp": xp} | {name: pywgsl.asarray(x) for name, x in ARRAYS.items()})
    wanted = eval(call, {"xp": np} | ARRAYS)
    is_long = np.asarray(wanted).dtype == np.int64
    assert_matches(found, wanted, "i4" if is_long else None, 1e-4, 1e-4)


def test_assignments_are_cut():
    x = ARRAYS["x"].copy()
    on = pywgsl.asarray(x)
    for each in (x, on):
        each += each[::-1]
        each[each < 0] = 0
    assert_matches(on, x)


def test_what_cannot_be_cut_names_the_limit():
    with pytest.raises(pywgsl.DeviceError, match=BINDING_SIZE):
        xp.sort(pywgsl.asarray(ARRAYS["n"]))
