"""Elementwise functions and operators against NumPy."""

import operator

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import mutually_broadcastable_shapes

import pywgsl
import pywgsl.array as xp
from pywgsl import asarray
from pywgsl.array._elementwise import _ROWS

from .support import DTYPES, assert_matches, sample, scrambled

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
NAMES = sorted(set(_ROWS) - {"where", "clip"})
DOMAINS = dict.fromkeys(("acos", "asin", "atanh"), np.tanh)
DOMAINS |= dict.fromkeys(("log", "log10", "log1p", "log2", "sqrt", "pow"), lambda x: abs(x) + 0.1)
DOMAINS["acosh"] = lambda x: abs(x) + 1


def edges(dtype):
    limits = np.iinfo(dtype)
    values = 0, 1, 2, 3, 7, 31, 32, 64, limits.max, limits.min, -1, -2
    return np.array([x for x in values if x >= limits.min], dtype)


def check(name, dtype):
    count, dtype = (
        getattr(np, name, np.add).nin if name not in ("real", "imag", "round") else 1,
        np.dtype(dtype),
    )
    operands = [sample(24, dtype, seed) for seed in range(count)]
    is_float = _ROWS[name].rule.__name__ in ("_float", "_float_test")
    if dtype.kind in "iu":
        values = np.arange(1, 4, dtype=dtype) if is_float else edges(dtype)
        operands = [values, values[values >= 0, None] if name == "pow" else values[:, None]][:count]
    elif dtype.kind == "f" and name in DOMAINS:
        operands[0] = DOMAINS[name](operands[0])
    if is_float and dtype.kind in "biu" and name in DOMAINS:
        return
    wide = [x.astype("f4") if is_float and dtype.kind in "biu" else x for x in operands]
    found = getattr(xp, name)(*map(asarray, operands))
    # WGSL only promises 2⁻¹¹ for trigonometry.
    is_rough = name.lstrip("a") in ("sin", "cos", "tan", "tan2") or dtype.kind == "c"
    assert_matches(
        found,
        getattr(np, name)(*wide),
        rtol=1e-3 if is_rough else 1e-5,
        atol=5e-4 if is_rough else 1e-6,
    )


def takes(name, dtype):
    return np.dtype(dtype).kind in _ROWS[name].kinds


@pytest.mark.parametrize("name", NAMES)
def test_each_function(name):
    check(name, "f4" if takes(name, "f4") else "i4")


@pytest.mark.slow
@pytest.mark.parametrize("dtype", ["?", "i1", "u2", "i4", "u4", "i8", "u8", "f2", "c8"])
def test_each_function_of_each_dtype(dtype):
    for name in (each for each in NAMES if takes(each, dtype)):
        is_cast_first = _ROWS[name].rule.__name__ == "_float" and np.dtype(dtype).kind != "c"
        if not is_cast_first or name in ("divide", "exp", "nextafter"):
            check(name, dtype)


@pytest.mark.parametrize("name", ["add", "floor_divide", "bitwise_left_shift", "abs", "pow"])
def test_integers_wrap_and_never_fault(everywhere, name):
    check(name, "i4")


@settings(max_examples=25)
@given(
    mutually_broadcastable_shapes(num_shapes=2, min_side=0, max_dims=3),
    st.tuples(*[st.sampled_from(DTYPES)] * 2),
    st.sampled_from([operator.add, operator.mul, xp.not_equal]),
    st.integers(0, 99),
)
def test_broadcasting_promotion_and_layouts(shapes, dtypes, function, seed):
    a, b = (sample(*each, seed, 100) for each in zip(shapes.input_shapes, dtypes, strict=True))
    found = function(scrambled(a, seed), scrambled(b, seed + 1))
    assert_matches(found, np.not_equal(a, b) if function is xp.not_equal else function(a, b))


def test_promotion_is_numpys_with_32_bit_floats():
    for a in map(np.dtype, DTYPES):
        for b in map(np.dtype, DTYPES):
            wanted = np.result_type(a, b)
            wanted = {"float64": "float32", "complex128": "complex64"}.get(wanted.name, wanted)
            assert xp.result_type(a, b) == wanted and xp.can_cast(a, b) == np.can_cast(a, b)
    assert [xp.result_type(xp.uint8, x) for x in (True, 1, 1.0, 1j)] == ["u1", "u1", "f4", "c8"]
    assert xp.result_type(xp.bool, 1) == xp.int32 and xp.result_type(xp.float16, 1.0) == "f2"
    assert xp.result_type(pywgsl.bf16, xp.float16) == xp.float32


def test_numbers_take_the_arrays_type():
    small, halves = np.uint8([0, 7, 255]), np.float16([0.1, 2])
    assert_matches((200 + asarray(small), 2 ** asarray(small)), (200 + small, 2**small))
    assert_matches((asarray(small) < 300, asarray(small) > -1), (small < 300, small > -1))
    assert_matches(xp.equal(asarray(halves), 0.1), halves == 0.1)
    assert_matches(asarray(np.uint64([1])) + 2**63, np.uint64([1]) + 2**63)
    assert_matches(xp.add(1, 2.5), np.float32(3.5))
    for number in (256, -1):
        with pytest.raises(OverflowError, match=f"{number} does not fit in uint8"):
            asarray(small) + number


def test_signed_and_unsigned_longs_compare_exactly():
    a, b = np.int64([-1, 2**62 + 1, 5, 2**63 - 1]), np.uint64([2**64 - 1, 2**62, 5, 2**63])
    for name in ("less", "greater_equal", "equal"):
        assert_matches(getattr(xp, name)(asarray(a), asarray(b)), getattr(np, name)(a, b))


@pytest.mark.parametrize("name", ["equal", "not_equal", "less_equal", "maximum", "minimum"])
def test_nan(name):
    values = np.float32([np.nan, 1, -np.inf, np.inf, -0.0])
    found = getattr(xp, name)(asarray(values), asarray(values[:, None]))
    assert_matches(found, getattr(np, name)(values, values[:, None]))


def test_where_and_clip():
    x, whole = sample((3, 4)), sample(4, "i4", most=9)
    on = asarray(x)
    assert_matches(xp.where(on > 0, on, asarray(whole)), np.where(x > 0, x, whole))
    assert_matches(xp.where(on > 0, 1, 0), np.where(x > 0, 1, 0), "i4")
    assert_matches(
        (xp.clip(on, -0.5, 0.5), xp.clip(on, max=on[0])), (x.clip(-0.5, 0.5), x.clip(None, x[0]))
    )
    assert_matches(xp.clip(asarray(whole), 0), whole.clip(0))


def test_a_bound_past_the_range_of_the_dtype_limits_nothing(module):
    x = np.uint8([0, 7, 200, 255])
    on = asarray(x)
    for bounds in [(5, 100), (-5, 100), (5, 256), (-1, 2**40), (0, 255), (6, 99)] * 3:
        assert_matches(xp.clip(on, *bounds), np.clip(x, *bounds))
    source = "import pywgsl.array as xp\n@kernel\ndef limit(x: Array[u8], n: int):\n"
    limit = module(source + "    return xp.clip(x, n, 300)").limit
    assert_matches(limit(on, 9), np.clip(x, 9, 300))
    with pytest.raises(OverflowError, match="300 does not fit in uint8"):
        xp.clip(on, 300, 400)


def test_operators_in_place(everywhere):
    x = sample(40)
    on = same = asarray(x)
    for each in (x, on):
        each[1:] += each[:-1]
        each *= each[::-1]
        each[...] = each[::-1]
        each -= 1
    assert on is same
    assert_matches(on, x)


def test_mistakes_have_numpys_types_and_name_the_shapes():
    x, whole = xp.zeros((2, 3)), xp.zeros(3, dtype=xp.int32)
    with pytest.raises(ValueError, match=r"\(2, 3\) and \(2,\) cannot be broadcast"):
        x + x[:, 0]
    with pytest.raises(ValueError, match=r"\(2, 3\) cannot be stored in \(1, 3\)"):
        x[:1] += x
    with pytest.raises(TypeError, match="float32, which cannot be stored in int32"):
        whole += 0.5
    with pytest.raises(TypeError, match="`bitwise_and` does not take float32"):
        x & x
    with pytest.raises(TypeError, match="do not compute with float64; use float32"):
        xp.astype(x, np.float64)
    with pytest.raises(TypeError, match="unsupported operand"):
        x + "1"
    with pytest.raises(TypeError, match="array is needed, not str"):
        xp.exp("1")
    assert not x.numpy().any() and not whole.numpy().any()
