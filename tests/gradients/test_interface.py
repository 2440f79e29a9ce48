"""`grad` and its kin as callers see them: arguments, results, errors, and being a kernel."""

import dataclasses
import math
import pickle

import numpy as np
import pytest

import pywgsl
from pywgsl import (
    Array,
    CompileError,
    Const,
    Rng,
    asarray,
    custom_vjp,
    empty,
    empty_like,
    f16,
    f32,
    grad,
    jvp,
    kernel,
    length,
    stop_gradient,
    threads,
    value_and_grad,
    vec2f,
    vec3f,
    vjp,
)

from .. import tint
from ..support import floats


@kernel
def weighted(x: Array[f32], scale: float, power: Const[int] = 2) -> float:
    total = 0.0
    for i in threads(len(x)):
        total += scale * x[i] ** power
    return total


def test_argnums(everywhere):
    x = floats(1, 2)
    assert grad(weighted)(x, 3.0).tolist() == [6, 12]
    assert grad(weighted, 1)(x, 3.0) == grad(weighted, -2)(x, 3.0, 2) == 5
    value, (by_scale, by_x) = value_and_grad(weighted, (1, 0))(x, 3.0, power=3)
    assert (value, by_scale, by_x.tolist()) == (27, 9, [9, 36])


def test_has_aux():
    def with_count(x):
        return weighted(x, 1.0), (len(x), weighted(x, 2.0))

    gradient, (count, other) = grad(with_count, has_aux=True)(floats(1, 2))
    assert (gradient.tolist(), count, other) == ([2, 4], 2, 10)
    (value, _), gradient = value_and_grad(with_count, has_aux=True)(floats(1, 2))
    assert (value, gradient.tolist()) == (5, [2, 4])


@pytest.mark.parametrize(
    ("call", "error", "text"),
    [
        (lambda x: grad(3), TypeError, "only a function"),
        (lambda x: grad(weighted, "x"), TypeError, "`argnums` must be an int"),
        (lambda x: grad(weighted, (0, 0)), TypeError, "twice"),
        (lambda x: grad(weighted, 5)(x, 1.0), CompileError, "`argnums` has 5"),
        (lambda x: grad(weighted, 2)(x, 1.0), CompileError, "only floats have gradients"),
        (lambda x: grad(weighted, has_aux=True)(x, 1.0), CompileError, "must return a pair"),
        (lambda x: grad(lambda own: own)(x), CompileError, "returns one float"),
        (lambda x: jvp(weighted, x, x), TypeError, "as tuples"),
        (lambda x: jvp(weighted, (x, 1.0), (x,)), TypeError, "2 primals but 1 tangent$"),
        (lambda x: jvp(weighted, (x, 1.0), (x[:1], 1.0)), ValueError, "shape"),
        (lambda x: vjp(lambda own: own, x)[1](x[:1]), ValueError, r"the shape \(2,\), not \(1,\)"),
        (lambda x: grad(weighted, 2).specialize(power=3), TypeError, "is differentiated"),
        (lambda x: custom_vjp(None), TypeError, "takes the backward function"),
    ],
)
def test_wrong_calls(call, error, text):
    with pytest.raises(error, match=text):
        call(floats(1, 2))


def test_a_gradient_is_a_kernel():
    slope, x = grad(weighted), floats(1, 2)
    assert isinstance(slope, pywgsl.Kernel)
    assert slope.specialize(power=3)(x, 1.0).tolist() == [3, 12]
    assert pickle.loads(pickle.dumps(slope))(x, 1.0).tolist() == [2, 4]
    tint.assert_accepts(slope.wgsl)

    @kernel
    def descend(x: Array[f32]):
        step = slope(x, 0.25)
        for i in threads(len(x)):
            x[i] -= step[i]
        return weighted(x, 1.0)

    assert grad(descend)(x).tolist() == [0.5, 1]
    assert descend(x) == 1.25 and x.tolist() == [0.5, 1]


def test_a_recording_of_a_gradient():
    x = asarray(floats(1, 2))
    with pywgsl.record() as recording:
        value, gradient = value_and_grad(weighted)(x, 1.0)
    x[...] = floats(3, 4)
    recording.replay()
    assert (value.item(), gradient.tolist()) == (25, [6, 8])


def test_a_normal_inside_a_loop(everywhere):
    def distance(p, radius):
        return length(p) - radius

    @kernel
    def normals(points: Array[vec3f]):
        for i in threads(len(points)):
            points[i] = grad(distance)(points[i], 1.0)

    normals(points := np.float32([[3, 0, 4], [0, -2, 0]]))
    np.testing.assert_allclose(points, [[0.6, 0, 0.8], [0, -1, 0]], 1e-6)


@dataclasses.dataclass
class Body:
    pos: vec2f
    mass: float
    kind: int


def test_records(everywhere):
    @kernel
    def inertia(bodies: Array[Body], pivot: Body):
        total = 0.0
        for i in threads(len(bodies)):
            gap = bodies[i].pos - pivot.pos
            total += bodies[i].kind * bodies[i].mass * (gap @ gap)
        return total

    bodies = np.array([((1, 2), 3, 1), ((0, 1), 2, 2)], pywgsl.dtype(Body))
    each, pivot = grad(inertia, (0, 1))(bodies, Body(vec2f(1, 0), 9.0, 1))
    assert each["pos"].tolist() == [[0, 12], [-8, 8]] and each["mass"].tolist() == [4, 4]
    assert each["kind"].tolist() == [0, 0]
    assert (np.asarray(pivot.pos).tolist(), pivot.mass, pivot.kind) == ([8, -20], 0, None)


def test_half_floats_are_summed_in_f32():
    def repeated(x: Array[f16]):
        total = 0.0
        for _ in threads(5000):
            total += x[0]
        return total

    found = grad(repeated)(np.ones(2, np.float16))
    assert found.dtype == np.float16 and found.tolist() == [5000, 0]


def test_random_numbers_are_drawn_again_alike(everywhere):
    def noisy(x):
        out = empty_like(x)
        for i in threads(len(x)):
            rng, out[i] = Rng(3, i), x[i]
            for _ in range(3):
                out[i] *= rng.random()
        return out

    factors, pullback = vjp(noisy, floats(1, 1, 1))
    np.testing.assert_allclose(pullback(floats(1, 1, 1))[0], factors, 1e-6)
    assert len(set(factors)) == 3


def test_more_arrays_than_a_browser_binds():
    def product(a, b, c, d, e, f):
        out = empty_like(a)
        for i in threads(len(a)):
            out[i] = a[i] * b[i] * c[i] * d[i] * e[i] * f[i]
        return out

    _, pullback = vjp(product, *(asarray(floats(k)) for k in range(1, 7)))
    with pywgsl.record():  # which keeps to a browser's limits
        found = pullback(asarray(floats(1)))
    assert [each.item() for each in found] == [720 / k for k in range(1, 7)]


def test_so_many_in_a_launch_that_reads_what_it_writes():
    def scaled(out, a, b, c, d):
        for i in threads(len(a)):
            out[i] *= a[i] * b[i]
            out[i] *= out[i] * c[i] * d[i]
        return out

    _, pullback = vjp(scaled, *(asarray(floats(k)) for k in range(1, 6)))
    with pywgsl.record():
        found = pullback(asarray(floats(1)))
    assert [each.item() for each in found] == [1440, 720, 480, 180, 144]


def test_a_rule_of_ones_own(everywhere):
    @custom_vjp(lambda cotangent, result, x, step: (cotangent, None))
    def rounded(x, step):
        return np.rint(x / step) * step

    def loss(x, step):
        total = 0.0
        for i in threads(len(x)):
            total += rounded(x[i], step) * stop_gradient(x[i])
        return total

    by_x, by_step = grad(loss, (0, 1))(floats(0.75, 2), 1.0)
    assert (by_x.tolist(), by_step) == ([0.75, 2], 0)
    assert jvp(loss, (floats(0.75, 2), 1.0), (floats(1, 1), None))[1] == 2.75


@pytest.mark.parametrize("rule", [lambda g, y, x: (g, g), lambda g, y, x: vec2f(g)])
def test_a_rule_that_does_not_fit(rule):
    with pytest.raises(CompileError, match="gradient"):
        grad(custom_vjp(rule)(lambda x: x * x))(2.0)


def test_memory_grows_as_the_root_of_the_steps():
    @kernel
    def diffused(x: Array[f32], steps: int):
        for _ in range(steps):
            new = empty(len(x))
            for i in threads(len(x)):
                new[i] = math.sin(x[i] + x[i - 1]) / 2
            x = new
        return weighted(x, 1.0)

    def arrays_at_most(steps):
        with pywgsl.use_device(pywgsl.current_device().wgpu.adapter.request_device_sync()):
            grad(diffused)(pywgsl.zeros(1024), steps)
            return pywgsl.memory_stats()["peak_bytes"] / 4096

    assert all(arrays_at_most(n) < 4 * math.sqrt(n) + 5 for n in (1, 100, 900))


def test_an_error_under_grad_names_only_the_line_that_has_it():
    @kernel
    def wrong(x: Array[f32]):
        return np.zeros_like(x)

    with pytest.raises(CompileError, match="zeros_like") as caught:
        grad(wrong)(np.ones(3, np.float32))
    assert "called from" not in str(caught.value)
