"""NumPy's linear algebra for vectors and small matrices, written in the language.

A matrix is taken apart into a tuple of its rows, so one source serves every size.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from ..language.datatypes import F32
from ..language.derivatives import custom_vjp
from ..language.intrinsics import bitcast, clamp, cross, determinant, length, normalize, select
from ..language.parallel import unroll
from ..language.types import f32, u32
from ..language.vectors import CLASSES, vec2f, vec3f
from .numeric import SUBSTITUTES

SWEEPS = 8
"""Jacobi's method converges quadratically, and a 3×3 matrix of f32 needs about four."""
EPSILON = 2.0**-24


class SVDResult(NamedTuple):
    U: Any
    S: Any
    Vh: Any


class EighResult(NamedTuple):
    eigenvalues: Any
    eigenvectors: Any


def refuse(text: Any) -> None:
    """In a kernel, a `CompileError` with this text."""
    raise ValueError(text)


def floats(a: Any) -> Any:
    return a * 1.0


def with_items(items: Any, j: Any, first: Any, k: Any, second: Any) -> tuple[Any, ...]:
    return tuple(first if n == j else second if n == k else x for n, x in enumerate(items))


def pairs_below(n: Any) -> list[tuple[int, int]]:
    return [(j, k) for k in range(n) for j in range(k)]


def need_matrix(a: Any, name: str, most: Any = 4, square: bool = True) -> None:
    shape = np.shape(a)
    if len(shape) != 2 or max(shape) > most or (square and shape[0] != shape[1]):
        kind = "a square matrix" if square else "a matrix"
        refuse(f"`{name}` takes {kind} of up to {most}×{most}, not the shape {shape}")


def eye(N: Any, M: Any = None, k: Any = 0, dtype: Any = float) -> Any:
    columns = N if M is None else M
    return np.array([[float(c - r == k) for c in range(columns)] for r in range(N)])


def identity(n: Any, dtype: Any = float) -> Any:
    return eye(n)


def diag(v: Any) -> Any:
    if len(np.shape(v)) == 2:
        return np.array([v[k, k] for k in range(min(np.shape(v)))])
    return np.array([[v[r] if r == c else 0.0 for c in range(len(v))] for r in range(len(v))])


def outer(a: Any, b: Any) -> Any:
    return np.array([floats(b) * x for x in a])


def trace(a: Any) -> Any:
    need_matrix(a, "trace", square=False)
    return sum(diag(a))


def cross_product(a: Any, b: Any) -> Any:
    if len(a) == len(b) == 2:
        return a.x * b.y - a.y * b.x
    if len(a) != 3 or len(b) != 3:
        refuse("`cross` takes two vectors of three components, or of two")
    return a.yzx * b.zxy - a.zxy * b.yzx


def det(a: Any) -> float:
    need_matrix(a, "det")
    return determinant(a)


def solve(a: Any, b: Any) -> Any:
    need_matrix(a, "solve")
    n = len(a)
    if len(b) != n:
        refuse(f"`solve` needs {n} rows on its right side, not {len(b)}")
    # Gaussian elimination. Each row goes with its right side, and the largest pivot comes first.
    rows = tuple(zip(a, floats(b), strict=True))
    for j in unroll(range(n - 1)):
        for k in unroll(range(j + 1, n)):
            if abs(rows[k][0][j]) > abs(rows[j][0][j]):
                rows = with_items(rows, j, rows[k], k, rows[j])
        pivot, side = rows[j]
        for k in unroll(range(j + 1, n)):
            factor = rows[k][0][j] / pivot[j]
            rows = (
                *rows[:k],
                (rows[k][0] - factor * pivot, rows[k][1] - factor * side),
                *rows[k + 1 :],
            )
    found: tuple[Any, ...] = ()
    for j in unroll(range(n - 1, -1, -1)):
        row, side = rows[j]
        for k, known in enumerate(found, j + 1):
            side -= row[k] * known
        found = (side / row[j], *found)
    return np.array(found)


def inv(a: Any) -> Any:
    need_matrix(a, "inv")
    return solve(a, eye(len(a)))


def over(value: Any, size: float) -> Any:
    # Zero where the size is, as for the slope of a length at the origin.
    return value * select(1.0 / select(size, 1.0, size == 0.0), 0.0, size == 0.0)


@custom_vjp(lambda g, size, m: over(g, size) * m)
def frobenius(m: Any) -> float:
    return math.sqrt((m * m).sum())


def norm(x: Any, ord: Any = None) -> Any:
    if len(np.shape(x)) == 2:
        if ord is None or ord == "fro":
            return frobenius(x)
        if ord in (2, -2, "nuc"):
            sizes = svd(x, compute_uv=False)
            return sizes.sum() if ord == "nuc" else sizes[0 if ord == 2 else -1]
        if abs(ord) not in (1, math.inf):
            refuse(f"a matrix has no norm of the order {ord}")
        sums = abs(x).sum(axis=0 if abs(ord) == 1 else 1)
        return sums.max() if ord > 0 else sums.min()
    if ord is None or ord == 2:
        return length(x)
    sizes = abs(floats(x))
    if abs(ord) == math.inf:
        return sizes.max() if ord > 0 else sizes.min()
    if ord == 0:
        return sum(float(each != 0.0) for each in sizes)
    return (sizes**ord).sum() ** (1 / ord)


def scale_of(a: Any) -> float:
    # The power of two below the largest entry. Dividing by it keeps squares in range.
    return bitcast(clamp(bitcast(abs(a).max(), u32) & 0x7F800000, 0x01000000, 0x7E000000), f32)


def jacobi_rotation(first: float, second: float, between: float) -> vec2f:
    # The cosine and sine that make [[first, between], [between, second]] diagonal.
    gap = 0.5 * (second - first)
    tangent = between / (gap + math.copysign(math.hypot(gap, between), gap))
    return normalize(vec2f(1.0, tangent))


def rotated(rows: Any, j: Any, k: Any, turn: vec2f) -> tuple[Any, ...]:
    first, second = turn.x * rows[j] - turn.y * rows[k], turn.y * rows[j] + turn.x * rows[k]
    return with_items(rows, j, first, k, second)


def in_order(items: Any) -> Any:
    # By the number that each starts with, least first.
    for k in unroll(range(1, len(items))):
        for j in unroll(range(k, 0, -1)):
            if items[j][0] < items[j - 1][0]:
                items = with_items(items, j, items[j - 1], j - 1, items[j])
    return items


def perpendicular(v: Any) -> Any:
    if len(v) == 2:
        return vec2f(-v.y, v.x)
    return normalize(vec3f(-v.y, v.x, 0.0) if abs(v.x) > abs(v.z) else vec3f(0.0, -v.z, v.y))


def basis_along(columns: Any) -> Any:
    # Orthonormal rows along perpendicular vectors. The first is the longest, and any may be zero.
    first = normalize(columns[0]) if length(columns[0]) > 0.0 else eye(len(columns[0]))[0]
    second = perpendicular(first)
    if len(first) == 2:
        return np.array([first, -second if second @ columns[1] < 0.0 else second])
    third = cross(first, second)
    within = vec2f(second @ columns[1], third @ columns[1])
    if length(within) > 1e-15:
        within = normalize(within)
        second = within.x * second + within.y * third
        third = cross(first, second)
    return np.array([first, second, -third if third @ columns[-1] < 0.0 else third])


def svd(a: Any, full_matrices: bool = True, compute_uv: bool = True) -> Any:
    need_matrix(a, "svd", 3, square=False)
    rows, n = np.shape(a)
    if rows < n:
        flipped = tall_svd(a.T)
        found = SVDResult(flipped.Vh.T, flipped.S, flipped.U.T)
    else:
        found = tall_svd(a)
    if not compute_uv:
        return found.S
    size = len(found.S)
    return found if full_matrices else SVDResult(found.U[:, :size], found.S, found.Vh[:size])


def divided(m: Any, divisor: Any) -> Any:
    """Each entry over `divisor(row, column)`. Two zeros give zero, which a repeated value needs."""
    rows, columns = np.shape(m)
    pairs = [[(m[r, c], divisor(r, c)) for c in range(columns)] for r in range(rows)]
    return np.array(
        [[x / select(y, 1.0, (x == 0.0) & (y == 0.0)) for x, y in row] for row in pairs]
    )


def skew(m: Any) -> Any:
    return m - m.T


def _svd_backward(g: SVDResult, found: SVDResult, a: Any) -> Any:
    (u, s, vh), (rows, n) = found, np.shape(a)
    sizes = (*s, *(0.0,) * (rows - n))

    def gap(r: Any, c: Any) -> float:
        return 1.0 if r == c else (sizes[c] - sizes[r]) * (sizes[c] + sizes[r])

    left = divided(skew(u.T @ g.U)[:, :n], gap) @ diag(s)
    right = diag(s) @ divided(skew(vh @ g.Vh.T), gap) + diag(g.S)
    return u @ (left + eye(rows, n) @ right) @ vh


@custom_vjp(_svd_backward)
def tall_svd(a: Any) -> SVDResult:
    # Hestenes' method: turn pairs of columns until all are perpendicular.
    scale, n = scale_of(a), np.shape(a)[1]
    columns, turns = tuple(a.T * (1.0 / scale)), tuple(eye(n))
    for _ in range(SWEEPS):
        settled = True
        for j, k in pairs_below(n):
            first, second = columns[j] @ columns[j], columns[k] @ columns[k]
            between = columns[j] @ columns[k]
            if abs(between) > 4.0 * EPSILON * math.sqrt(first) * math.sqrt(second) + 1e-20:
                turn = jacobi_rotation(first, second, between)
                columns, turns = rotated(columns, j, k, turn), rotated(turns, j, k, turn)
                settled = False
        if settled:
            break
    items = in_order(tuple((-length(x), x, y) for x, y in zip(columns, turns, strict=True)))
    sizes, columns, turns = zip(*items, strict=True)
    return SVDResult(basis_along(columns).T, abs(np.array(sizes)) * scale, np.array(turns))


def eigh(a: Any, UPLO: str = "L") -> EighResult:
    need_matrix(a, "eigh", 3)
    n, lower = len(a), a if UPLO == "L" else a.T
    return jacobi(np.array([[lower[max(r, c), min(r, c)] for c in range(n)] for r in range(n)]))


def _eigh_backward(g: EighResult, found: EighResult, b: Any) -> Any:
    values, v = found
    turns = divided(0.5 * skew(v.T @ g.eigenvectors), lambda r, c: values[c] - values[r])
    return v @ (diag(g.eigenvalues) + turns) @ v.T


@custom_vjp(_eigh_backward)
def jacobi(b: Any) -> EighResult:
    n, scale = len(b), scale_of(b)
    b, turns = b * (1.0 / scale), tuple(eye(n))
    # Jacobi's method: each turn of two rows, and of the same columns, clears one entry.
    for _ in range(SWEEPS):
        settled = True
        for j, k in pairs_below(n):
            if abs(b[k, j]) > 0.5 * EPSILON:
                turn = jacobi_rotation(b[j, j], b[k, k], b[k, j])
                halfway = np.array(rotated(tuple(b), j, k, turn)).T
                b, turns = np.array(rotated(tuple(halfway), j, k, turn)), rotated(turns, j, k, turn)
                settled = False
        if settled:
            break
    values, turns = zip(*in_order(tuple(zip(diag(b), turns, strict=True))), strict=True)
    return EighResult(np.array(values) * scale, np.array(turns).T)


def eigvalsh(a: Any, UPLO: str = "L") -> Any:
    return eigh(a, UPLO).eigenvalues


def _polar_backward(g: Any, factors: Any, a: Any, side: str) -> tuple[Any, None]:
    # Unlike the singular vectors, the factors are smooth where singular values repeat.
    stretch, turn = 0.5 * (g[1] + g[1].T), factors[0]
    direct = turn @ stretch if side == "right" else stretch @ turn
    total = g[0] + (a @ stretch if side == "right" else stretch @ a)
    u, s, vh = np.linalg.svd(a, full_matrices=False)
    inner = u.T @ total @ vh.T
    result = direct + u @ divided(skew(inner), lambda r, c: s[r] + s[c]) @ vh
    if len(u) > len(s):
        result = result + (total @ vh.T - u @ inner) @ diag(1.0 / s) @ vh
    if len(vh.T) > len(s):
        result = result + u @ diag(1.0 / s) @ (u.T @ total - inner @ vh)
    return result, None


@custom_vjp(_polar_backward)
def polar(a: Any, side: str = "right") -> tuple[Any, Any]:
    """`(u, p)` with `a = u @ p`, as in SciPy: `u` is orthogonal and `p` symmetric.

    With `side="left"`, `a = p @ u`.
    """
    if side not in ("right", "left"):
        refuse('`side` must be "right" or "left"')
    u, s, vh = np.linalg.svd(a, full_matrices=False)
    axes = vh if side == "right" else u.T
    return as_value(u @ vh), as_value(axes.T @ np.diag(s) @ axes)


def as_value(a: Any) -> Any:
    """NumPy's result as a vector or matrix, which in a kernel it already is."""
    return CLASSES[F32.shaped(a.shape)](a)


SUBSTITUTES.update({np.cross: cross_product, as_value: floats})
for _each in (eye, identity, diag, outer, trace):
    SUBSTITUTES[getattr(np, _each.__name__)] = _each
for _each in (det, solve, inv, norm, svd, eigh, eigvalsh):  # type: ignore[assignment]
    SUBSTITUTES[getattr(np.linalg, _each.__name__)] = _each
