"""Where 32 bits, NumPy's bools and one type for each name could part from Python."""

import dataclasses
import functools
import math

import numpy as np
import pytest

from pywgsl import (
    Array,
    CompileError,
    cdiv,
    checked,
    elementwise,
    f32,
    i32,
    kernel,
    precise,
    threads,
    u32,
    unroll,
    vec2f,
)

from .. import tint
from ..support import floats, ints
from .test_python_meaning import agrees, results

pytestmark = pytest.mark.usefixtures("gpu_and_simulator")
MASKED = np.bool_(True)


def per_element(function, *arrays, dtype=f32):
    @kernel
    def run(out: Array[dtype], *given: Array[arrays[0].dtype.type]):
        for i in threads(len(out)):
            out[i] = function(*[each[i] for each in given])

    run(out := np.zeros(len(arrays[0]), dtype), *arrays)
    return out


def negated(flag):
    return ~flag


@pytest.mark.parametrize(
    "function",
    [
        lambda x: np.where(~np.isnan(x), x, 0.0),
        lambda x: 1 if ~(x > 0) else 2,
        lambda x: ~(x > 0) & ~np.isinf(x) | ~~(x < -5),
        lambda x: ~(x > -5 and x < 5),
        lambda x: ~(-5 < x < 5),
        lambda x: ~(x != x),
        lambda x: negated(2 * x + 1 > 0),
        lambda x: ~MASKED | ~np.isnan(1.0) & (x > 0),
        lambda x: ~math.isnan(x),
        lambda x: ~(not x > 0),
        lambda x: ~bool(x > 0),
        lambda x: ~(float(x) > 0),
        lambda x: ~np.logical_and(x, x > 0),
        lambda x: np.add(x > 0, x > -5),
        lambda x: ~np.maximum(x > 0, x < -2),
        lambda x: np.invert(math.isnan(x)),
    ],
)
@pytest.mark.filterwarnings("ignore:Bitwise inversion")
def test_numpys_bool_and_pythons(function):
    x = floats(1, math.nan, -3)
    expected = [float(function(each)) for each in x]
    assert per_element(function, x).tolist() == expected
    assert elementwise(lambda x: function(x))(x).tolist() == expected


def test_a_mask_is_inverted():
    mask = np.arange(37) % 3 == 0
    assert per_element(lambda m: 1 if ~m else 0, mask).tolist() == (~mask).tolist()
    inverted = elementwise(negated)(mask)
    assert inverted.dtype == bool and inverted.tolist() == (~mask).tolist()
    assert per_element(lambda m: m + m, mask).max() == 2


def either_bool(x):
    found = False
    for k in range(x[0]):
        found = x[k] > 1
    return (~found,)


def matched(x):
    a = x[0] > 0
    if x[0] == 2:
        a = 1
    match a:
        case True:
            return (1,)
    return (0,)


def summed(x):
    total = 0
    for k in range(x[0]):
        total += x[k] / 2
    return (type(total) is int,)


def is_float(value):
    return isinstance(value, float)


@pytest.mark.parametrize(
    "function",
    [
        either_bool,
        matched,
        summed,
        lambda x: (isinstance(max(x[0], 0.5), int),),
        lambda x: (is_float(-(x[0] if x[0] > 3 else 0.5) * 2),),
        lambda x: (isinstance((x[0], 0.5)[x[0]], float),),
        lambda x: (np.subtract(x[0] > 0, x[0] > 1),),
    ],
)
def test_an_answer_that_depends_on_the_path_is_refused(function):
    with pytest.raises(CompileError, match=r"every path|may be either|does not take bools"):
        results(function, ints(1), size=1)


def test_an_answer_that_holds_on_every_path_is_given():
    def tests(x):
        wide = max(x[0], 0.5)
        sure = (
            isinstance(wide + 0.5, float),
            isinstance(float(wide), float),
            type(wide / 2) is not int,
        )
        return (
            *sure,
            isinstance(wide, int | float),
            isinstance(wide, tuple),
            isinstance(max(1, 0.5), int),
        )

    agrees(tests, 1)


def hard_pairs():
    random = np.random.default_rng(0)
    listed = [(0.9, 0.1), (1e9, 7), (123456792, 7), (5, math.inf), (-5, math.inf), (3e38, 1.1e-30)]
    listed += [
        (-1e-10, 1),
        (0, -3),
        (-6, 3),
        (6, -3),
        (2.5, 1),
        (3.5, 1),
        (3e38, 2e38),
        (2e-36, 3e-37),
    ]
    listed += [(k, k) for k in range(1, 1001)]
    scaled = random.standard_normal((600, 2)) * 10.0 ** random.integers(-12, 12, (600, 2))
    return np.concatenate([listed, scaled]).astype(f32).T.copy()


@pytest.mark.parametrize(
    "function",
    [
        lambda a, b: a % b,
        lambda a, b: divmod(a, b)[1],
        lambda a, b: a % 4.0,
        lambda a, b: math.fmod(a, b),
        lambda a, b: math.remainder(a, b),
    ],
)
def test_a_float_remainder_is_exact(function):
    a, b = hard_pairs()
    expected = floats(*map(function, a.tolist(), b.tolist()))
    assert per_element(function, a, b).tobytes() == expected.tobytes()


def test_a_float_quotient_is_exact_while_an_f32_can_count_it():
    a, b = hard_pairs()
    exact = np.floor_divide(a.astype(float), b.astype(float))
    found, countable = per_element(lambda a, b: a // b, a, b), abs(exact) < 2**24
    assert found[countable].tobytes() == exact[countable].astype(f32).tobytes()
    with np.errstate(over="ignore"):
        np.testing.assert_allclose(found, exact.astype(f32), 3e-7)


def test_no_helper_overflows_before_its_result():
    x = floats(89, -89, 80.5)
    np.testing.assert_allclose(per_element(math.sinh, x), np.sinh(x.astype(float)), 2e-5)


@pytest.mark.parametrize("dtype", [i32, u32])
def test_an_int_is_compared_with_a_float_exactly(dtype):
    @kernel
    def compare(n: Array[dtype], x: Array[f32], out: Array[i32]):
        for i in threads(len(n)):
            tests = n[i] == x[i], n[i] < x[i], x[i] <= n[i], n[i] != x[i], n[i] > 16777216.0
            out[i] = sum(test << k for k, test in enumerate(tests))

    whole = [0, 5, 2**24, 2**24 + 1, 2**24 + 3, 2**31 - 1, 2**31 - 64, np.iinfo(dtype).max]
    whole += [np.iinfo(dtype).min, np.iinfo(dtype).min + 1]
    pairs = [(n, float(f32(x))) for n in whole for x in (*whole, 5.5, -0.5, 1e30)]
    compare(
        *(np.array(x, t) for x, t in zip(zip(*pairs, strict=True), (dtype, f32), strict=True)),
        out := np.zeros(len(pairs), i32),
    )
    tests = [(n == x, n < x, x <= n, n != x, n > 16777216.0) for n, x in pairs]
    assert out.tolist() == [sum(test << k for k, test in enumerate(each)) for each in tests]


@pytest.mark.parametrize(
    "bounds",
    [(-2 * 10**9, 2 * 10**9, 10**9), (2 * 10**9, -(2**31), -(2**31)), (2 * 10**9, -2 * 10**9, 1)],
)
def test_a_range_that_spans_more_than_an_int(bounds):
    def walk(x):
        count = last = first = 0
        for k, item in enumerate(range(x[0], x[1], x[2])):
            count, last = k + 1, item
        for item, _ in zip(reversed(range(x[0], x[1], x[2])), range(9), strict=False):
            first = item
        return count, last, first, len(range(x[0], x[1], x[2]))

    agrees(walk, *bounds)


def test_fsum_is_the_exact_sum_rounded_once():
    random = np.random.default_rng(1)
    terms = (random.standard_normal((200, 5)) * 2.0 ** random.integers(-12, 12, (200, 5))).astype(
        f32
    )
    terms[:3] = (1e8, 1, -1e8, 0, 0), (2**24, 1, 2**-20, 0, 0), (2**24, 1, -(2**-20), 0, 0)
    terms[100:, 4] = -terms[100:, :4].sum(1)
    found = per_element(lambda *x: math.fsum(x), *terms.T.copy())
    assert found.tolist() == floats(*map(math.fsum, terms.tolist())).tolist()


def test_a_conversion_before_the_loop_converts():
    @kernel
    def lost(c: float, n: int, out: Array[f32]):
        error, narrow = c - float(f32(c)), i32(n * n)
        for _ in threads(1):
            out[0] = error + 0 * narrow

    lost(0.1, 1, out := floats(0))
    assert out[0] == f32(0.1 - float(f32(0.1))) != 0


def test_cdiv_of_words():
    a, b = np.array([[7, 2**32 - 1, 8], [2, 2, 4]], u32)
    assert per_element(cdiv, a, b, dtype=u32).tolist() == [4, 2**31, 2]


@dataclasses.dataclass(frozen=True)
class Pair:
    a: int
    b: int

    def __abs__(self):
        return self.a * self.a + self.b * self.b

    def __round__(self):
        return self.a

    def __int__(self):
        return self.b


def scaled(value, by=1):
    return value * by


def test_partial_and_a_records_own_methods():
    def calls(x):
        pair, twice = Pair(x[0], x[1]), functools.partial(scaled, by=x[1])
        return (
            functools.partial(max, 1)(x[0]),
            scaled(twice(x[0])),
            abs(pair),
            round(pair),
            int(pair),
        )

    agrees(calls, -3, 4)


@precise
def compensated_sum(x):
    total = lost = x.dtype(0)
    for start in range(0, len(x), 32):  # Mesa 22.3 would cut a loop of a million rounds short
        for k in unroll(range(32)):
            term = x[start + k] - lost
            grown = total + term
            lost = (grown - total) - term
            total = grown
    return total


def test_precise_keeps_a_compensated_sum():
    @kernel
    def add_up(x: Array[f32], out: Array[f32]):
        for _ in threads(1):
            out[0] = compensated_sum(x)

    x = np.random.default_rng(0).random(10**6, f32) + 0.1
    add_up(x, out := floats(0))
    exact = x.sum(dtype=float)
    assert abs(out[0] - exact) <= np.spacing(out[0]) < abs(np.cumsum(x)[-1] - exact)
    tint.assert_accepts(add_up.wgsl)


def test_precise_neither_fuses_nor_regroups():
    @precise
    def steps(a, b):
        return (a * a - b * b) + ((vec2f(a) + 1e4) - 1e4).x

    a = np.random.default_rng(0).random(100, f32)
    b = a + f32(1e-3)
    with checked():
        assert per_element(steps, a, b).tolist() == (a * a - b * b + (a + 1e4 - 1e4)).tolist()
    with pytest.raises(TypeError, match="below @kernel"):
        precise(elementwise(steps))


def frozen(array):
    array.setflags(write=False)
    return array


@pytest.mark.parametrize("make", [tuple, lambda x: frozen(np.array(x))], ids=["tuple", "array"])
@pytest.mark.parametrize("size", [5, 1024, 65536])
def test_a_table_is_indexed_at_run_time(make, size):
    values = [k * 0.25 for k in range(size - 1)] + [math.inf]
    table, index = make(values), ints(0, size - 1, -2, size // 2)

    @kernel
    def look(index: Array[i32], n: int, out: Array[f32]):
        first = table[n]
        for i in threads(len(index)):
            out[i] = table[index[i]] + table[index[i] // 2] + first + len(table)

    look(index, 1, out := floats(0, 0, 0, 0))
    assert out.tolist() == [values[k] + values[k // 2] + 0.25 + size for k in index]
    assert len(look.wgsl) < 2000 and sum(map(len, look.tables.values())) == 4 * size * (size > 5)
    with checked(), pytest.raises(IndexError):
        look(ints(size), 0, out)


def test_tables_of_several_axes_kinds_and_of_records():
    grid, flags = (
        frozen(np.arange(600, dtype=np.int16).reshape(20, 30).copy()),
        frozen(np.arange(300) % 7 == 0),
    )
    pairs = tuple((k, vec2f(k, -k)) for k in range(200))

    def look(x):
        total = 0
        for value in grid[x[0]]:
            total += int(value)
        count, point = pairs[x[1]]
        return (
            total,
            grid.shape[1],
            int(grid[-1, x[0]]),
            bool(~flags[x[1]]),
            count + int(point.y * 3),
        )

    agrees(look, 3, 14)


def test_a_table_never_takes_a_browsers_last_binding():
    table = tuple(range(200))

    @kernel
    def gather(*arrays: Array[i32]):
        for i in threads(1):
            arrays[0][i] = table[sum(each[i] for each in arrays)]

    for count in (7, 8):
        gather(*(arrays := [ints(k) for k in range(count)]))
        assert arrays[0] == sum(range(count))
        assert len(gather.specialize(arrays=tuple[(Array[i32],) * count]).bindings) <= 9


@pytest.mark.parametrize(
    "table", [np.ones(3), frozen(np.ones(4)[1:])], ids=["writable", "its view"]
)
def test_an_array_that_could_change_is_no_table(table):
    with pytest.raises(CompileError, match="setflags"):
        results(lambda x: (table[x[0]],), ints(0), dtype=f32)


def test_a_table_cannot_be_written():
    table = frozen(np.ones(3))

    def write(x):
        table[x[0]] = 1.0

    with pytest.raises(CompileError, match="read-only"):
        results(write, ints(0))


def test_numpys_round_keeps_an_int():
    whole = np.int32([2**24 + 1, -7])
    rounded = elementwise(lambda n: np.round(n))(whole)
    np.testing.assert_array_equal(rounded, whole, strict=True)


@pytest.mark.usefixtures("everywhere")
@pytest.mark.parametrize(
    ("index", "wraps"),
    [
        ("min(max(i - 2, 0), n - 1)", False),
        ("min(n - 1, i + 2)", False),
        ("clamp(i - 2, 0, n - 1)", False),
        ("clamp(i - 2, -1, n - 1)", True),
        ("min(i - 1, n - 1)", True),
        ("min(i, len(empty) - 1)", True),
    ],
)
def test_an_index_that_is_clamped_to_its_array_is_not_wrapped(module, index, wraps):
    take = module(f"""
        @kernel
        def take(x: Array[f32], empty: Array[f32]):
            n, out = len(x), empty_like(x)
            for i in threads(n):
                out[i] = x[{index}]
            return out
    """).take
    x, names = np.float32([1, 2, 3, 4]), {"n": 4, "empty": (), "clamp": np.clip}
    assert take(x, x[:0]).tolist() == [x[eval(index, names | {"i": i})] for i in range(4)]
    assert ("wrap_index" in take.wgsl) == wraps
