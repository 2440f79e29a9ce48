"""What other systems get silently wrong, what happens at kinks, and what has to be refused."""

import math

import numpy as np
import pytest
import torch

from pywgsl import (
    CompileError,
    asarray,
    atomic_add,
    atomic_exchange,
    atomic_max,
    bitcast,
    custom_vjp,
    empty_like,
    f16,
    f32,
    grad,
    i32,
    jvp,
    kernel,
    pack4x8unorm,
    select,
    stop_gradient,
    threads,
    u32,
    unpack4x8unorm,
    value_and_grad,
    vec2f,
    vec4f,
    vjp,
    wgsl_function,
    zeros,
    zeros_like,
)

from ..support import floats


def total_of(x):
    total = 0.0
    for i in threads(len(x)):
        total += x[i]
    return total


def each_of(function):
    """The sum of `function` over an array, with each call in a thread of its own."""

    def summed(x):
        total = 0.0
        for i in threads(len(x)):
            total += function(x[i])
        return total

    return summed


def in_a_thread(function):
    def once(x, *more):
        total = 0.0
        for _ in threads(1):
            total += function(x, *more)
        return total

    return once


def product(x):
    p = 1.0
    for k in range(len(x)):
        p *= x[k]
    return p


def test_a_loop_overwrites_its_variable(everywhere):
    assert grad(in_a_thread(product))(floats(2, 3, 4)).tolist() == [12, 8, 6]
    assert grad(in_a_thread(product))(floats(2, 0, 4)).tolist() == [0, 8, 0]


def test_an_array_is_overwritten(everywhere):
    def squared(x):
        for i in threads(len(x)):
            x[i] = x[i] * x[i]
        return total_of(x)

    x = asarray(floats(2))
    assert grad(squared)(x).tolist() == [4] and x.tolist() == [2]


def test_a_value_from_before_a_loop():
    def grown(a, n):
        s = a * a
        for _ in range(n):
            s += a
        return s

    for function in (grown, in_a_thread(grown)):
        assert [float(grad(function)(3.0, n)) for n in (2, 0)] == [8, 6]


def test_a_result_is_reused():
    def squared_sum(x):
        total = 0.0
        for k in range(len(x)):
            total += x[k]
        return total * total

    assert grad(in_a_thread(squared_sum))(floats(1, 2, 3)).tolist() == [12, 12, 12]


def test_continue():
    def largest(x):
        best = -math.inf
        for k in range(len(x)):
            if x[k] < best:
                continue
            best = x[k]
        return best

    assert grad(in_a_thread(largest))(floats(1, 5, 2)).tolist() == [0, 1, 0]


def test_a_long_loop():
    def iterated(a):
        v = 0.0
        for _ in range(5000):
            v = math.sin(v) + a
        return v

    a = torch.tensor([0.01, 0.5, 2.5], dtype=torch.float64, requires_grad=True)
    v = torch.zeros_like(a)
    for _ in range(5000):
        v = v.sin() + a
    (wanted,) = torch.autograd.grad(v.sum(), a)
    np.testing.assert_allclose(grad(each_of(iterated))(floats(0.01, 0.5, 2.5)), wanted, rtol=1e-3)


def test_a_second_loop_overwrites():
    def twice(x):
        y = empty_like(x)
        for i in threads(len(x)):
            y[i] = 2 * x[i]
        for i in threads(len(x)):
            y[i] = 3 * x[i]
        return total_of(y)

    assert grad(twice)(floats(1)).tolist() == [3]


def square(v):
    return v * v


@pytest.mark.parametrize("make", [np.array, asarray, torch.tensor])
def test_an_input_changes_before_the_pullback(make):
    x = make(floats(3))
    _, pullback = vjp(each_of(square), x)
    x[...] = 100
    assert pullback(1.0)[0].tolist() == [6]


def test_an_input_changes_before_the_pullback_in_a_kernel():
    squares, weight = each_of(square), asarray(floats(2))

    @kernel
    def late(x):
        _, pullback = vjp(lambda own: squares(own) * weight[0], x)
        x[...] = 100
        weight[...] = 7
        return pullback(1.0)

    assert late(floats(3))[0].tolist() == [12]


def test_what_a_function_captures_changes_before_the_pullback():
    class Model:
        weight, scale = asarray(floats(2)), 1.0

        def loss(self, x):
            return total_of(x) * self.weight[0] * self.scale

    _, pullback = vjp((model := Model()).loss, floats(3))
    model.weight[...] = 5
    assert pullback(1.0)[0].tolist() == [2]
    model.scale = 2.0
    with pytest.raises(RuntimeError, match="has changed since it was called"):
        pullback(1.0)


def root_first(v):
    root = math.sqrt(v) * v
    return root if v > 0 else 0.0


def root_in_a_helper(v):
    return select(0.0, square(math.log(v)) + v, v > 0)


def roots_of_a_vector(v):
    pair = vec2f(v, 1.0)
    return np.where(pair > 0, np.sqrt(pair) * v, 0.0).x


@pytest.mark.parametrize(
    ("function", "slope"),
    [
        (lambda v: math.sqrt(v) if v > 0 else 0.0, 0.25),
        (lambda v: np.where(v > 0, np.sqrt(v), 0.0), 0.25),
        (lambda v: max(0.0, select(-1.0, math.log(v), v > 0)), 0.25),
        (root_first, 3),
        (root_in_a_helper, 1 + math.log(4) / 2),
        (roots_of_a_vector, 3),
    ],
)
def test_a_branch_that_is_not_taken_adds_no_nan(function, slope):
    x = floats(-1, 0, 4)
    np.testing.assert_allclose(grad(each_of(function))(x), [0, 0, slope], 1e-5)
    np.testing.assert_allclose(jvp(each_of(function), (x,), (floats(1, 1, 1),))[1], slope, 1e-5)
    curvature = jvp(grad(each_of(function)), (x,), (floats(1, 1, 1),))[1]
    assert curvature[:2].tolist() == [0, 0] and np.isfinite(curvature[2])


def test_nor_does_one_in_a_later_loop():
    def roots(x):
        y, total = empty_like(x), 0.0
        for i in threads(len(x)):
            y[i] = math.sqrt(x[i])
        for i in threads(len(x)):
            if x[i] > 0:
                total += y[i]
        return total

    assert grad(roots)(floats(-1, 0, 4)).tolist() == [0, 0, 0.25]


def test_a_cotangent_of_zero_has_a_derivative_too():
    def chosen(v):
        return square(select(0.0, math.exp(v), v > -1) - 1.0)

    assert grad(grad(chosen))(0.0) == 2
    assert jvp(grad(each_of(chosen)), (floats(0),), (floats(1),))[1].tolist() == [2]


@pytest.mark.parametrize(
    ("function", "wanted"),
    [
        (lambda a, b: a**b, {(0, 1): (1, 0), (0, 2): (0, 0), (0, 0): (0, 0), (-2, 2): (-4,)}),
        (lambda a, b: min(a, b), {(1, 1): (1, 0)}),
        (lambda a, b: max(a, b), {(1, 1): (1, 0)}),
        (lambda a, b: np.minimum(a, b), {(1, 1): (0.5, 0.5), (math.nan, 1): (1, 1)}),
        (lambda a, b: np.maximum(a, b), {(1, 1): (0.5, 0.5)}),
        (lambda a, b: abs(a) + math.hypot(a, b), {(0, 0): (0, 0)}),
        (lambda a, b: np.linalg.norm(vec2f(a, b)) + abs(complex(a, b)), {(0, 0): (0, 0)}),
        (lambda a, b: np.clip(a, b, 2.0), {(1, 1): (1, 0), (2, 1): (1, 0), (0, 1): (0, 1)}),
        (lambda a, b: math.floor(a) * b + f16(a), {(1.5, 2): (1, 1)}),
    ],
)
def test_kinks(function, wanted):
    def of_pair(x):
        return function(x[0], x[1])

    for point, gradient in wanted.items():
        found = grad(in_a_thread(of_pair))(floats(*point))
        assert tuple(found[: len(gradient)]) == gradient, point


def test_ties_in_reductions():
    def extremes(x):
        first, shared = -math.inf, math.inf
        for i in threads(len(x)):
            first = max(first, x[i])
            shared = np.minimum(shared, x[i])
        return first + 10 * shared

    x = np.zeros(1000, np.float32)
    x[[100, 700, 999]], x[[5, 600]] = 3, -1
    found = grad(extremes)(x)
    assert {k: found[k] for k in np.flatnonzero(found)} == {5: 5, 100: 1, 600: 5}
    value, gradient = value_and_grad(extremes)(floats())
    assert math.isnan(value) and gradient.shape == (0,)


def exchanged(x):
    cell, total = zeros(1), 0.0
    for i in threads(len(x)):
        total += atomic_exchange(cell, 0, x[i])
    return total


def compacted(x):
    count, kept = zeros(1, i32), zeros_like(x)
    for i in threads(len(x)):
        kept[atomic_add(count, 0, 1)] = x[i]
    return kept[0]


def greatest(x):
    cell = zeros(1)
    for i in threads(len(x)):
        atomic_max(cell, 0, x[i])
    return cell[0]


@wgsl_function("return 2.0 * v;")
def doubled(v: float) -> float:
    return 2.0 * v


def bits_of(v):
    return bitcast(v, u32) & 0x7FFFFFFF


def copied_as_words(x):
    y = empty_like(x)
    y.view(u32)[...] = x.view(u32)
    return total_of(y)


@pytest.mark.parametrize(
    ("function", "cause", "line"),
    [
        (exchanged, "the result of `atomic_exchange`", "atomic_exchange"),
        (compacted, "the result of `atomic_add`", "atomic_add"),
        (greatest, "`atomic_max` has no derivative", "atomic_max"),
        (each_of(lambda v: doubled(v)), "`doubled` has a WGSL body", "doubled(v)"),
        (each_of(lambda v: bitcast(bits_of(v), f32)), "from the bits", "bitcast"),
        (each_of(lambda v: unpack4x8unorm(pack4x8unorm(vec4f(v))).x), "`unpack4x8", "unpack"),
        (copied_as_words, "a view of f32 as u32", "view"),
    ],
)
def test_what_has_no_derivative_is_refused(function, cause, line):
    with pytest.raises(CompileError, match=cause) as caught:
        grad(function)(floats(1, 2))
    assert line in caught.value.locations[0].text


def test_but_not_beside_the_path():
    ruled = custom_vjp(lambda g, y, v: 2.0 * g)(doubled)

    def beside(x):
        count, total = zeros(1, i32), 0.0
        for i in threads(len(x)):
            atomic_add(count, 0, int(bits_of(x[i]) > 0))
            total += x[i] * doubled(stop_gradient(x[i])) + ruled(x[i]) + doubled(3.0 + i)
        return total

    assert grad(beside)(floats(1, 2)).tolist() == [4, 6]
    assert jvp(beside, (floats(1, 2),), (floats(1, 0),))[1] == 4
