"""Small linear algebra against NumPy and SciPy in float64, on hard matrices too."""

import math

import numpy as np
import pytest
import scipy.linalg
from scipy.stats import ortho_group

import pywgsl
from pywgsl import Array, CompileError, Const, empty, f32, kernel, polar, threads, vec2f, vec3f

from .. import tint


def close(found, wanted, scale=1.0, tolerance=3e-6):
    np.testing.assert_allclose(np.asarray(found, float) / scale, wanted / scale, 0, tolerance)


def numbers(value):
    return (
        (value,)
        if np.shape(value) == ()
        else tuple(value)
        if len(np.shape(value)) == 1
        else tuple(x for row in value for x in row)
    )


@kernel
def each(function: Const[object], a, width: int):
    out = empty((len(a), width))
    for i in threads(len(a)):
        for k, x in enumerate(x for part in function(a[i]) for x in numbers(part)):
            out[i, k] = x
    return out


def apply(function, matrices):
    """The results of a function of one matrix, which gives a tuple, for each of these."""
    element = getattr(pywgsl, "mat{}x{}f".format(*matrices.shape[1:]))
    shapes = [np.shape(part) for part in function(element(matrices[0]))]
    ends = np.cumsum(list(map(math.prod, shapes)))
    columns = np.split(
        each.specialize(a=Array[element])(function, matrices, ends[-1]), ends[:-1], 1
    )
    return [part.reshape(-1, *shape) for part, shape in zip(columns, shapes, strict=True)]


def hard(rows, columns):
    """Random ones, then singular ones, repeated singular values, reflections and extreme scales."""
    random, size = np.random.default_rng(rows * columns), min(rows, columns)
    found = [*random.normal(size=(12, rows, columns)), *random.integers(-1, 2, (12, rows, columns))]
    found += [np.zeros((rows, columns)), np.ones((rows, columns)), -np.eye(rows, columns)[::-1]]
    for values in (
        [1, 1, 1],
        [2, 2, 0],
        [3, 0, 0],
        [1, 1 - 1e-6, 1e-6],
        [1, 1e-7, 1e-7],
        [5, 1, 1],
    ):
        for scale in (1, 1e-30, 1e30):
            u, v = (ortho_group.rvs(n, random_state=random) for n in (rows, columns))
            found.append(u[:, :size] * values[:size] @ v[:size] * scale)
    matrices = np.array(found, f32)
    return matrices, np.maximum(abs(matrices.astype(float)).max((1, 2), keepdims=True), 1e-37)


def transposed(a):
    return a.swapaxes(1, 2).astype(float)


@pytest.mark.usefixtures("gpu_and_simulator")
@pytest.mark.parametrize("shape", [(2, 2), (3, 3), (2, 3), (3, 2)])
def test_svd_and_polar(shape):
    (a, scale), size = hard(*shape), min(shape)
    u, s, vh, turn, stretch = apply(lambda m: (*np.linalg.svd(m), *polar(m)), a)
    close(s, np.linalg.svd(a.astype(float), compute_uv=False), scale[:, 0])
    close(u[..., :size].astype(float) * s[:, None] @ vh[:, :size], a, scale)
    for basis in (u, vh):
        close(basis @ transposed(basis), np.eye(len(basis[0])) + 0 * basis)
    close(turn.astype(float) @ stretch, a, scale, 6e-6)
    close(stretch, np.array([scipy.linalg.polar(m.astype(float))[1] for m in a]), scale, 6e-6)
    close(turn[:12], np.array([scipy.linalg.polar(m.astype(float))[0] for m in a[:12]]), 1, 2e-5)


@pytest.mark.usefixtures("gpu_and_simulator")
@pytest.mark.parametrize("size", [2, 3])
def test_eigh_reads_the_lower_triangle(size):
    a, scale = hard(size, size)
    a = np.concatenate([a, (a / scale @ transposed(a)).astype(f32)])
    scale = np.concatenate([scale, scale]) * 3
    values, vectors = apply(lambda m: np.linalg.eigh(m), a)
    close(values, np.linalg.eigh(a.astype(float)).eigenvalues, scale[:, 0])
    close(np.tril(vectors * values[:, None].astype(float) @ transposed(vectors)), np.tril(a), scale)
    close(vectors @ transposed(vectors), np.eye(size) + 0 * vectors)


@pytest.mark.usefixtures("gpu_and_simulator")
@pytest.mark.parametrize("size", [2, 3, 4])
def test_solving_pivots(size):
    a = np.random.default_rng(size).normal(size=(20, size, size)).astype(f32)
    a[:8, 0, 0], a[8], a[9:12] = 1e-9, np.eye(size)[::-1], a[9:12] * f32(1e15)
    inverse, solution = apply(lambda m: (np.linalg.inv(m), np.linalg.solve(m, m[0])), a)
    for m, found, x in zip(a.astype(float), inverse, solution, strict=True):
        bound = 1e-6 * np.linalg.cond(m)
        close(found, np.linalg.inv(m), abs(np.linalg.inv(m)).max(), bound)
        close(x, np.linalg.solve(m, m[0]), abs(x).max(), bound)


def miscellany(m):
    v, w = m[0], m[:, -1]
    return (
        np.outer(w, v), m.T @ m, m @ v, w @ m, m[:2, 1:3], m[1, ::-1], np.trace(m), np.diag(w),
        np.diag(m), np.eye(2, 3, 1), np.linalg.det(m @ m.T), np.cross(v[:3], m[1, :3]),
        np.where(v > 0, v, m[1]), np.where((v > -1) & ~(v >= m[1]), 2.0, -1),
        np.where(v[0] > 0, m, -m),
        v.sum(), v.min(), m.max(), m.sum(axis=0), m.min(axis=1), np.prod(w), 1.0 * (v < 0).any(),
        1.0 * np.all(w < 1), 1.0 * np.isnan(v).sum(), np.array([[v[0], 1], [2, w[1]]]),
        np.linalg.norm(m), np.linalg.norm(m, 1), np.linalg.norm(m, math.inf), np.linalg.norm(v),
        np.linalg.norm(v, 1), np.linalg.norm(v, 3), np.linalg.norm(v, math.inf), m * m - 2 * m,
        np.identity(3), np.array(v).copy(), np.zeros(2) + np.ones((2, 2)) @ np.full(2, v[0]),
        1.0 * np.equal(v, v[0]).sum() + np.not_equal(v, v).any(),
        np.negative(np.transpose(m)),
    )  # fmt: skip


@pytest.mark.usefixtures("everywhere")
@pytest.mark.parametrize("shape", [(2, 3), (3, 4), (4, 3)])
def test_numpys_functions(shape):
    a = np.random.default_rng(0).normal(size=(4, *shape)).astype(f32)
    found, cls = apply(miscellany, a), getattr(pywgsl, "mat{}x{}f".format(*shape))
    for k, m in enumerate(a):
        for ours, plain, wanted in zip(found, miscellany(cls(m)), miscellany(m), strict=True):
            close(ours[k], np.asarray(wanted, float), 1, 1e-4)
            close(plain, np.asarray(wanted, float), 1, 1e-4)


def test_polar_in_plain_python_and_in_a_browser():
    turn, stretch = polar(m := pywgsl.mat2x2f(1, 2, 3, -4), side="left")
    close(stretch @ turn, np.asarray(m))
    assert isinstance(turn[0], vec2f) and isinstance(vec3f(1, 2, 3).sum(), float)
    for function in (miscellany, lambda m: (*np.linalg.svd(m), *np.linalg.eigh(m))):
        tint.assert_accepts(each.specialize(function=function, a=Array[pywgsl.mat3x3f]).wgsl)


@pytest.mark.parametrize(
    ("function", "text"),
    [
        (lambda m: np.linalg.svd(m), "up to 3×3, not the shape"),
        (lambda m: (np.linalg.inv(m[:2]),), "takes a square matrix"),
        (lambda m: (m[:1],), "kernels have no type"),
        (lambda m: (1.0 if m[0] > 0 else 2.0,), r"\.any\(\)"),
    ],
)
def test_refusals(function, text):
    with pytest.raises(CompileError, match=text):
        _ = each.specialize(function=function, a=Array[pywgsl.mat4x4f]).wgsl
