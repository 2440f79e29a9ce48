"""Big kernels compile with linear work, and runaway ones stop at a stated limit."""

import sys

import numpy as np
import pytest

from pywgsl import CompileError

from .. import tint

HEAD = "@kernel\ndef example(x: Array[i32]):\n  for i in threads(len(x)):\n    v = x[i]\n"


def nested(header, depth):
    lines = [" " * (4 + level) + header.format(level) for level in range(depth)]
    return HEAD + "\n".join(lines) + "\n" + " " * (4 + depth) + "v += 1\n    x[i] = v"


def calls_made(action):
    """A measure of work that, unlike time, is the same on every run."""
    count = 0

    def profile(frame, event, argument):
        nonlocal count
        count += 1

    sys.setprofile(profile)
    try:
        action()
    finally:
        sys.setprofile(None)
    return count


@pytest.mark.slow
@pytest.mark.parametrize(
    "body",
    [
        "v = (v * 3 + x[k]) % 7",
        "if v > k: v -= x[k]",
        "if v == k: break",
        "for j in range(x[k]): v += j",
        "v += x[k] if v > k and x[k] else k",
    ],
)
def test_work_is_linear_in_the_size(module, body):
    def work(rounds):
        source = f"{HEAD}    for k in unroll(range({rounds})):\n      {body}\n    x[i] = v"
        return calls_made(lambda: module(source).example.wgsl)

    work(2)
    assert work(400) < 4.6 * work(100)


def test_nested_loops_that_retype_a_name_do_not_multiply_the_work(module):
    def work(depth):
        lines = [
            f"{' ' * (4 + k)}t{k} = 0\n{' ' * (4 + k)}for k{k} in "
            f"range(v):\n{' ' * (5 + k)}t{k} += 0.5; x[{k}] = int(t{k})"
            for k in range(depth)
        ]
        return calls_made(lambda: module(HEAD + "\n".join(lines)).example.wgsl)

    work(1)
    assert work(16) < 8 * work(8)


def test_nested_loops_that_assign_components_do_not_multiply_the_work(module):
    def work(depth):
        lines = [
            f"{' ' * (4 + k)}for k{k} in range(v):\n"
            f"{' ' * (5 + k)}w{k} = vec2i(k{k}); w{k}.x = v; x[{k}] = w{k}.y"
            for k in range(depth)
        ]
        return calls_made(lambda: module(HEAD + "\n".join(lines)).example.wgsl)

    work(1)
    assert work(12) < 16 * work(6)


def test_the_deepest_nesting_runs(module):
    example = module(nested("if v > -{}:", 59)).example
    example(x := np.array([5, -99], np.int32))
    assert x.tolist() == [6, -99]
    tint.assert_accepts(example.wgsl)


def test_a_long_sum_runs(module):
    example = module(HEAD + "    x[i] = sum(v + k for k in range(2000))").example
    example(x := np.array([1], np.int32))
    assert x[0] == 2000 * 2001 // 2
    tint.assert_accepts(example.wgsl)


DOUBLING = "def f0(v): return v + 1\n" + "".join(
    f"def f{k + 1}(v): return f{k}(f{k}(v))\n" for k in range(30)
)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("source", "limit"),
    [
        (nested("if v > {}:", 70), "nested more than 60 deep"),
        (HEAD + "    x[i] = " + " + ".join(["v"] * 900), "nested too deeply"),
        (HEAD + "    t = (v,) * 10**10", "200,000 operations"),
        (HEAD + "    for p in itertools.product(range(9), repeat=30): pass", "200,000 operations"),
        (HEAD + "    t = (v,)\n    for k in unroll(range(99)): t = (t, t)", "200,000 operations"),
        (DOUBLING + HEAD + "    x[i] = f30(v)", "200,000 operations"),
        (HEAD + "    a = local(f32, 10**6)", "limit is 16,384"),
        (HEAD + "    x[i] = 1 << 10**9", "more than 4096 bits"),
        (HEAD + "    n = 3\n    for k in unroll(range(99)): n *= n", "more than 4096 bits"),
    ],
    ids=range(9),
)
def test_runaway_kernels_stop(module, source, limit):
    with pytest.raises(CompileError, match=limit):
        _ = module(source).example.wgsl
