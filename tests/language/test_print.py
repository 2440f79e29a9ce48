"""`print` in kernels. CPython, running the same function, says what has to come out."""

from typing import NamedTuple

import numpy as np
import pytest

import pywgsl
from pywgsl import (
    Array,
    Array2D,
    asarray,
    barrier,
    checked,
    f32,
    i32,
    kernel,
    local_id,
    planned,
    record,
    threads,
    u32,
    vec2f,
    workgroups,
)

from .. import tint
from ..support import floats, ints

pytestmark = pytest.mark.usefixtures("gpu_and_simulator")


class Pair(NamedTuple):
    low: int
    high: float


def describe(label, value):
    print(label, value, sep=": ", end=";\n")
    return value


@kernel
def chatty(x: Array2D[i32], scale: float):
    print("on the host", x.shape, scale)
    for y, k in threads(x.shape):
        v = int(x[y, k])
        note = f"{v:+05d} {v * scale:8.3f} {v * scale:e} {v:#x} {{}} {v > 2!s:>6}"
        print(note, (y, k), [v], Pair(v, v / 4), v == 1, None, f"{v=} {'*/ é'!r}")
        for step in range(v % 3):
            if describe("step", step):
                print()


def test_it_prints_what_python_prints(capsys):
    x = np.arange(-150, 150, dtype=i32).reshape(3, 100)
    chatty.__wrapped__(x, 0.25)
    expected = capsys.readouterr().out
    chatty(asarray(x), 0.25)
    pywgsl.synchronize()
    assert capsys.readouterr().out == expected
    with checked():
        chatty(x, 0.25)
    assert capsys.readouterr().out == expected


def test_tint_accepts_it():
    tint.assert_accepts(chatty.wgsl)


def test_an_f32_shows_its_own_digits(capsys):
    @kernel
    def show(x: Array[f32]):
        for i in threads(len(x)):
            print(x[i], f"{x[i]:.10f} {vec2f(x[i], 2):.1f}", u32(i) - 1)

    show(floats(0.1, np.inf))
    lines = ["0.1 0.1000000015 vec2f(0.1, 2.0) 4294967295", "inf inf vec2f(inf, 2.0) 0"]
    assert capsys.readouterr().out.splitlines() == lines


def test_output_is_ordered_by_thread_across_barriers(capsys):
    @kernel
    def twice():
        for group in workgroups(3, size=4):
            print(group, local_id(), "before")
            barrier()
            print(group, local_id(), "after")

    twice()
    expected = [
        f"{g} {t} {when}" for g in range(3) for t in range(4) for when in ("before", "after")
    ]
    assert capsys.readouterr().out.splitlines() == expected


@pytest.mark.parametrize("count", [1001, 100_000])
def test_output_is_bounded_and_says_what_it_dropped(count, capsys):
    @kernel
    def flood(count: int):
        for i in threads(count):
            print(i)

    flood(count)
    *lines, last = capsys.readouterr().out.splitlines()
    assert len(lines) == 1000 and list(map(int, lines)) == sorted(set(map(int, lines)))
    assert last == f"[`flood` printed {count:,} times; {count - 1000:,} of them are dropped]"


def test_launches_plans_and_replays_print_in_order(capsys):
    @kernel
    def count(x: Array[i32]):
        print("launch")
        for i in threads(len(x)):
            x[i] += 10
            print(x[i])

    x, call = asarray(ints(1, 2)), planned(lambda x: count(x))
    call(x)
    with record() as recording:
        call(x)
    recording.replay()
    assert capsys.readouterr().out == "launch\n11\n12\nlaunch\n21\n22\n31\n32\n"


def test_what_was_printed_before_an_error_is_shown(capsys):
    @kernel
    def stumble(x: Array[i32]):
        for i in threads(1):
            print("reached", x[i])
            x[i + 5] = 0

    with checked(), pytest.raises(IndexError):
        stumble(ints(7))
    assert capsys.readouterr().out == "reached 7\n"
