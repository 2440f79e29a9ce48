"""Creation, manipulation, reductions, scans, sorting, sets and products against NumPy."""

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pywgsl
import pywgsl.array as xp
from pywgsl import Rng, asarray

from .support import DTYPES, assert_matches, sample, scrambled, shapes

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
INDICES = "argmax", "argmin", "count_nonzero", "argsort", "searchsorted", "nonzero"
ARRAYS = {"x": sample((4, 5)), "n": sample((4, 5), "i4", most=3), "v": sample(5, "f4", 1)}
ARRAYS |= {"k": np.int32([3, 0, 0, 1]), "z": sample((4, 5), "c8"), "e": sample((0, 5))}
ARRAYS["deep"] = sample((2, 1, 2, 1, 2, 2, 1, 3))

CALLS = """
xp.arange(5.0) | xp.arange(9, 2, -3, dtype=xp.uint8) | xp.arange(3, 1, dtype=xp.int32)
xp.arange(2**40, 2**40 + 3) | xp.linspace(-1, 2, 7) | xp.linspace(0, 1j, 4, endpoint=False)
xp.linspace(3, 4, 1) | xp.eye(3, 4, k=-1) | xp.ones(2, dtype=xp.bool) | xp.zeros_like(n)
xp.full((2, 0), 1.5) | xp.full_like(n, 7) | xp.tril(x, k=1) | xp.triu(n) | xp.meshgrid(k, v, v)
xp.astype(x * 9, xp.int8) | xp.astype(z, xp.bool) | xp.asarray([[1.5], [2]]) | x.T.copy()
xp.concat([x, n, e]) | xp.concat([x, v], axis=None) | xp.stack([x, x], axis=-1) | xp.unstack(x)
xp.broadcast_arrays(x, v) | xp.expand_dims(x, axis=(0, -1)) | xp.squeeze(deep, axis=(1, 3))
xp.flip(x) | xp.moveaxis(deep, (0, 1), (-1, 2)) | xp.permute_dims(x, (-1, 0)) | deep.mT
xp.reshape(x.T, (2, -1)) | xp.roll(x, 7) | xp.roll(x, (1, -6), axis=(1, 0)) | xp.roll(e, 1, axis=0)
xp.tile(v, (2, 3)) | xp.tile(x, (0,)) | xp.repeat(x, 2) | xp.repeat(x, k, axis=0)
xp.diff(x, n=2, axis=0) | xp.diff(n > 0) | xp.diff(x, prepend=0, append=x)
xp.var(x, axis=0, correction=1) | xp.std(z) | x.sum(1) | x.mean(0, keepdims=True)
deep.sum((0, 4, 7))
xp.sum(x, axis=()) | xp.sum(x * 3, dtype=xp.int32) | xp.prod(z, axis=0) | xp.sum(e, axis=0)
xp.cumulative_prod(x, axis=1, include_initial=True) | xp.cumulative_sum(z, axis=0)
xp.cumulative_sum(e, axis=0, include_initial=True) | xp.sort(e, axis=0) | deep + deep[::-1, ..., :1]
xp.take(x, k, axis=0) | xp.take(v, -k) | xp.take_along_axis(x, n, axis=0) | xp.nonzero(n)
xp.searchsorted(xp.sort(v), x) | xp.searchsorted(k, 1, side='right', sorter=xp.argsort(k))
xp.isin(n, k) | xp.isin(x, v, invert=True) | xp.isin(k, e) | xp.unique_counts(n).values
x @ v | v @ x.T | v @ v | n @ n.T | z @ x.T | e @ v | e.T @ e | deep @ deep.mT
xp.tensordot(x, x) | xp.tensordot(x, x, axes=([0], [0])) | xp.vecdot(z, z) | xp.vecdot(x, v)
"""


@pytest.mark.parametrize("call", CALLS.strip().replace("\n", " | ").split(" | "))
def test_a_call_gives_numpys_result(call):
    found = eval(call, {"xp": xp} | {name: asarray(x) for name, x in ARRAYS.items()})
    is_index = any(name in call for name in INDICES)
    assert_matches(found, eval(call, {"xp": np} | ARRAYS), "i4" if is_index else None, atol=1e-5)


def total_dtype(dtype):
    dtype = np.dtype(dtype)
    return (
        dtype
        if dtype.kind in "fc"
        else np.promote_types(dtype, "u4" if dtype.kind == "u" else "i4")
    )


@settings(max_examples=25)
@given(st.data(), shapes(), st.sampled_from(DTYPES), st.booleans(), st.integers(0, 99))
def test_reductions(data, shape, dtype, keepdims, seed):
    names = ["sum", "prod", "mean", "var", "all", "any", "count_nonzero"]
    name = data.draw(st.sampled_from(names + ["max", "min", "argmax", "argmin"] * (dtype != "c8")))
    axes = st.integers(-len(shape), len(shape) - 1) if shape else st.nothing()
    several = st.lists(axes, unique_by=lambda k: k % len(shape)).map(tuple)
    axis = data.draw(st.none() | axes | (st.nothing() if "arg" in name else several))
    x, options = sample(shape, dtype, seed, 3), {"axis": axis, "keepdims": keepdims}
    wide = x.astype("f4") if dtype == "f2" else x
    try:
        wanted = getattr(np, name)(wide, **options)
    except ValueError:
        with pytest.raises(ValueError, match="empty axes"):
            getattr(xp, name)(asarray(x), **options)
        return
    own = total_dtype(dtype) if name in ("sum", "prod") else "i4" if name in INDICES else None
    own = dtype if dtype == "f2" and np.asarray(wanted).dtype == "f4" else own
    assert_matches(getattr(xp, name)(scrambled(x, seed), **options), wanted, own, 1e-4, 1e-5)


@pytest.mark.parametrize("shape", [(70_001, 3), (3, 70_001), (700, 300), (40_000, 33), (5, 9000)])
def test_reductions_share_out_any_shape(shape):
    x = sample(shape, "i4", most=10**6)
    for axis in (0, 1, None):
        assert_matches(xp.sum(asarray(x), axis=axis), x.sum(axis), "i4")
    assert_matches(xp.sum(asarray(x).T, axis=1), x.sum(0), "i4")


def test_a_sum_is_accurate_and_repeats_its_bits():
    x = np.random.default_rng(0).random(2**22, "f4")
    sums = {float(asarray(x).sum()) for _ in range(3)}
    assert len(sums) == 1 and sums.pop() == pytest.approx(x.sum(dtype=float), rel=2e-7)


def test_a_long_row_is_split(everywhere):
    x = sample(17_000, "i4", most=99)
    assert_matches((xp.argmax(asarray(x)), xp.sum(asarray(x))), (x.argmax(), x.sum()), "i4")


@pytest.mark.parametrize("dtype", ["f4", "u1", "i8"])
def test_the_first_of_equals_wins_in_any_layout(dtype):
    x = sample((40, 50), "u1", most=2).astype(dtype)
    assert_matches(
        (asarray(x).T.argmax(), asarray(x).T.argmin(0)), (x.T.argmax(), x.T.argmin(0)), "i4"
    )


def test_the_least_of_unsigned_longs_and_the_angle_of_nan():
    assert xp.min(asarray(np.uint64([2**64 - 2, 2**63]))).item() == 2**63
    assert np.isnan(xp.atan2(np.float32([np.nan, 1]), np.float32([1, np.nan])).numpy()).all()


def test_nan_in_the_middle():
    x = sample(600)
    x[[5, 9, 300, 400]] = 0.0, -0.0, -np.nan, np.nan
    for name in ("max", "min", "argmax", "argmin", "sort", "cumulative_sum"):
        own = "i4" if "arg" in name else None
        assert_matches(getattr(xp, name)(asarray(x)), getattr(np, name)(x), own, atol=1e-4)
    assert_matches(xp.argsort(asarray(x)), np.argsort(x, stable=True), "i4")
    assert_matches(xp.unique_values(asarray(x)), np.unique(x, equal_nan=False))
    assert_matches(xp.searchsorted(asarray(np.sort(x)), x), np.searchsorted(np.sort(x), x), "i4")


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
def test_halves_are_summed_in_f32(dtype):
    x = (300 + 4 * sample(4096)).astype(dtype)
    for name in ("mean", "var"):
        found, wanted = getattr(xp, name)(asarray(x)), getattr(np, name)(x.astype(float))
        assert found.dtype == dtype and found.item() == dtype(wanted)


@pytest.mark.parametrize("power", [5, 8, 10, 11, 12, 16])
def test_the_edges_of_blocks(power):
    for length in (2**power - 1, 2**power, 2**power + 1, 3840 * (power - 4)):
        x = sample(length, "i4", length, 2 ** (2 * power - 2))
        assert_matches(xp.argsort(asarray(x)), np.argsort(x, stable=True), "i4")
        assert_matches(xp.cumulative_sum(asarray(x)), np.cumsum(x), "i4")
        assert_matches(xp.nonzero(asarray(x > 0)), np.nonzero(x > 0), "i4")


def test_the_general_programs_have_no_races_or_faults(everywhere):
    x, a = sample(300, "u1"), sample((17, 20))
    assert_matches(xp.sort(asarray(x)), np.sort(x))
    long = sample(2100, "i4")
    assert_matches(xp.cumulative_sum(asarray(long)), np.cumsum(long), "i4")
    assert_matches(asarray(long)[asarray(long > 0)], long[long > 0])
    assert_matches(asarray(a) @ asarray(a).T, a @ a.T, atol=1e-5)


@settings(max_examples=12)
@given(st.data(), shapes(1), st.sampled_from(DTYPES), st.booleans(), st.integers(0, 99))
def test_sorting_and_running_sums(data, shape, dtype, flag, seed):
    axis = data.draw(st.integers(0, len(shape) - 1))
    shape = (*shape[:axis], data.draw(st.sampled_from([shape[axis], 300])), *shape[axis + 1 :])
    x = sample(shape, dtype, seed, data.draw(st.sampled_from([2, None])))
    order = np.argsort(np.flip(x, axis) if flag else x, axis, stable=True)
    order = shape[axis] - 1 - np.flip(order, axis) if flag else order
    assert_matches(xp.argsort(scrambled(x, seed), axis=axis, descending=flag), order, "i4")
    found = xp.cumulative_sum(scrambled(x, seed), axis=axis, include_initial=flag)
    wanted = np.cumulative_sum(
        x.astype("f4") if dtype == "f2" else x, axis=axis, include_initial=flag
    )
    assert_matches(found, wanted, total_dtype(dtype), atol=1e-4)


def test_running_sums_of_many_columns():
    x = sample((40, 5000), "i4", most=99)
    assert_matches(xp.cumulative_sum(asarray(x), axis=0), x.cumsum(0), "i4")


@pytest.mark.parametrize("shape", [(), (0,), (7, 9)])
def test_sets(shape):
    x = sample(shape, "i2", most=5)
    wanted = np.unique(x, return_index=True, return_inverse=True, return_counts=True)
    found = xp.unique_all(asarray(x))
    assert_matches((found.values, xp.unique_values(asarray(x))), (wanted[0],) * 2)
    assert_matches(found[1:], wanted[1:], "i4")
    assert_matches(xp.unique_counts(asarray(x)).counts, wanted[3], "i4")
    assert_matches(xp.unique_inverse(asarray(x)).inverse_indices, wanted[2], "i4")


@pytest.mark.parametrize(
    ("first", "second", "dtype"),
    [
        ((65, 33), (33, 70), "f4"),
        ((17, 2000), (2000, 16), "f4"),
        ((2, 1, 20, 19), (3, 19, 17), "f4"),
        ((3, 9, 40), (40, 20), "f2"),
        ((30, 20), (20, 30), "i1"),
        ((30, 20), (20, 30), "?"),
        ((2050, 9), (9, 2100), "f4"),
        ((3, 50_000), (50_000, 2), "i8"),
    ],
)
def test_matrix_products(first, second, dtype):
    a, b = sample(first, dtype), sample(second, dtype, 1)
    wanted = a.astype(float) @ b if np.dtype(dtype).kind == "f" else a @ b
    assert_matches(scrambled(a, 0) @ scrambled(b, 1), wanted, dtype, atol=2e-4)


def test_random_arrays_are_the_first_draws_of_streams():
    uniform = [Rng(3, k).uniform(-1, 2) for k in range(6)]
    assert_matches(xp.random.uniform(3, (2, 3), -1, 2), np.reshape(uniform, (2, 3)))
    whole = [Rng(5, k).integers(-4, 9) for k in range(6)]
    assert_matches(xp.random.integers(5, 6, -4, 9), np.int32(whole))
    normal = xp.random.normal(0, 100_000, scale=2)
    assert abs(float(normal.mean())) < 0.02 and abs(float(normal.std()) - 2) < 0.02


def test_views_and_copies():
    x = xp.zeros((4, 6))
    views = (
        xp.reshape(x[:, ::2], (2, 2, 3)),
        xp.flip(x),
        xp.asarray(x),
        xp.astype(x, "f4", copy=False),
    )
    copies = xp.reshape(x.T, (24,)), xp.reshape(x, (24,), copy=True), x.copy(), x.astype("f4")
    x.fill(1)
    assert all(each.numpy().all() for each in views)
    assert not any(each.numpy().any() for each in copies)


MISTAKES = r"""
xp.sum(x, axis=2) | AxisError | axis 2 is out of bounds.*\(4, 5\)
xp.sum(x, axis=(1, -1)) | ValueError | repeats an axis
xp.max(e, axis=0) | ValueError | empty axes \(0,\) of the shape \(0, 5\)
xp.max(z) | TypeError | `max` does not take complex64
x @ x | ValueError | \(4, 5\) and \(4, 5\) do not match
xp.vecdot(x, k) | ValueError | \(4, 5\) and \(4,\) differ
xp.concat([x, x.T]) | ValueError | \(4, 5\) and \(5, 4\) cannot be joined along axis 0
xp.concat([]) | ValueError | at least one
xp.stack([x, v]) | ValueError | \(4, 5\) and \(5,\) cannot be stacked
xp.squeeze(x, 0) | ValueError | \(4, 5\) cannot be squeezed
xp.reshape(x, (3, -1)) | ValueError | 20 elements cannot take the shape
xp.reshape(x.T, (20,), copy=False) | ValueError | in place
xp.asarray([1], copy=False) | ValueError | without a copy
xp.cumulative_sum(x) | ValueError | needs an `axis`.*\(4, 5\)
xp.repeat(v, -1) | ValueError | -1 times
xp.tile(v, (-2,)) | ValueError | cannot be repeated
xp.ones(-1) | ValueError | negative
xp.arange(0, 1, 0) | ZeroDivisionError | step
xp.take(x, v, axis=0) | IndexError | must hold integers
xp.zeros(2, dtype=np.float64) | TypeError | use float32
xp.sum(x, 0) | TypeError | `sum.x, .*` cannot be called like this
xp.sum(pywgsl.zeros(2, pywgsl.vec3f)) | TypeError | take `.components`
xp.random.integers(0, 3, 0) | ValueError | no integer from 0 up to 0
"""


@pytest.mark.parametrize("line", MISTAKES.strip().splitlines())
def test_a_mistake_is_named(line):
    call, error, message = line.split(" | ")
    with pytest.raises(eval(error, vars(np.exceptions)), match=message):
        eval(
            call,
            {"xp": xp, "np": np, "pywgsl": pywgsl} | {k: asarray(x) for k, x in ARRAYS.items()},
        )
