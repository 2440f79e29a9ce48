"""The namespace as the standard describes it, its real clients, and `DeviceArray` among NumPy's."""

import inspect
import pickle
import pydoc

import array_api_compat
import array_api_extra
import array_api_strict
import einops.array_api
import numpy as np
import pytest
import torch

import pywgsl
import pywgsl.array as xp
from pywgsl import DeviceError, asarray, no_transfers
from pywgsl.array._methods import TABLE
from pywgsl.runtime.namespace import METHODS, OPERATORS

from ..support import run_script
from .support import assert_matches, sample


def parameters(function):
    found = inspect.signature(function).parameters.values()
    return [(x.name, x.kind, None if "UNDEF" in repr(x.default) else x.default) for x in found]


def test_every_name_and_signature_is_the_standards():
    assert xp.__array_api_version__ == array_api_strict.__array_api_version__
    own = {x for x in array_api_strict.__all__ if "strict" in x.lower()} | {"Device", "__version__"}
    names = set(array_api_strict.__all__) - own - {"fft", "linalg", "float64", "complex128"}
    assert set(xp.__all__) == names | {"float16", "random"}
    for name in (x for x in names if inspect.isfunction(getattr(array_api_strict, x))):
        assert parameters(getattr(xp, name)) == parameters(getattr(array_api_strict, name)), name
    strict = vars(type(array_api_strict.asarray(0)))
    public = {x for x in strict if not x.startswith("_") or x.endswith("__")}
    assert public - set(dir(pywgsl.DeviceArray)) <= {"__annotations__", "__dict__", "__buffer__"}
    assert {*OPERATORS, *METHODS} <= TABLE.keys()


def test_what_a_user_of_numpy_tries_first_is_explained():
    x = asarray(np.ones(3))
    with pytest.raises(TypeError, match=r"of float64; convert it with `.astype\(np.float32\)`"):
        x * 2
    with pytest.raises(TypeError, match=r"`sum\(x, /, \*, axis=None, .*too many positional"):
        xp.sum(x, 0)
    with pytest.raises(AttributeError, match="the standard has `concat`"):
        xp.concatenate([x])
    for method, function in (("flatten", r"reshape\(x, \(-1,"), ("cumsum", "cumulative_sum")):
        with pytest.raises(AttributeError, match=rf"no `{method}`; use `pywgsl.array.{function}"):
            getattr(x, method)()
    with pytest.raises(TypeError, match=r"use `pywgsl\.array\.round`"):
        round(x)
    total = xp.sum(asarray([1.0, 0.626]))
    assert (round(total, 2), round(total)) == (1.63, 2)
    assert "normal(seed" in pydoc.plain(pydoc.render_doc(xp.random.normal))


def test_inspection():
    info = xp.__array_namespace_info__()
    assert info.default_dtypes()["real floating"] == xp.zeros(1).dtype == xp.float32
    assert info.default_dtypes()["integral"] == xp.asarray([1]).dtype == xp.asarray(1).dtype
    assert list(info.dtypes(kind=("bool", "real floating"))) == ["bool", "float32"]
    assert info.default_device() is xp.zeros(1).device is info.devices()[0]
    assert xp.finfo(xp.complex64).eps == 2**-23 and xp.iinfo(xp.zeros(1, dtype="i1")).min == -128
    assert xp.isdtype(xp.uint8, ("bool", "integral")) and not xp.isdtype(xp.bool, "numeric")
    assert xp.broadcast_shapes((2, 1), (3,)) == (2, 3)
    assert pickle.loads(pickle.dumps((xp.sum, xp.add))) == (xp.sum, xp.add)
    with pytest.raises(ValueError, match="no version"):
        xp.zeros(1).__array_namespace__(api_version="2020.01")


def test_results_stay_on_their_operands_device():
    x = xp.arange(3, device="sim")
    results = x + np.int32([1, 2, 3]), xp.ones_like(x), xp.concat([x, x]), x[[0]], x.astype("f4")
    assert {each.device.backend for each in results} == {"sim"}
    assert x.to_device(pywgsl.current_device()).device is pywgsl.current_device()
    assert xp.astype(x, "f4", device=pywgsl.current_device()).tolist() == [0, 1, 2]


def test_host_arrays_are_operands():
    x = sample(4)
    assert_matches(asarray(x) * x.astype(float) + [1, 2, 3, 4], x * x + np.float32([1, 2, 3, 4]))
    assert_matches((xp.exp(torch.from_numpy(x)), xp.from_dlpack(x)), (np.exp(x), x))
    assert_matches(xp.sum(np.int64([2**40, 1])), np.int64(2**40 + 1))


def test_numpys_own_functions_give_numpy_results():
    x = sample((2, 3))
    on = asarray(x)
    calls = np.sum, np.mean, np.argmax, np.exp, np.copy, lambda a: np.concatenate([a, a])
    calls += lambda a: x + a, lambda a: a == x, lambda a: a != 0, lambda a: np.max(a=a, axis=0)
    for call in calls:
        assert type(call(on)) is type(call(x)) and np.array_equal(call(on), call(x))
    with pytest.raises(TypeError):
        np.copyto(on, x)
    with no_transfers():
        assert np.shape(on) == (2, 3)


def test_no_transfers(module):
    count = module("""
        @kernel
        def count(x):
            return x[x == 1]
    """).count
    x, host = xp.ones(3), np.ones(3, "f4")
    with no_transfers():
        masks, scaled = (x == 1, x != x), np.float32(2) * x + xp.asarray(1.0)
        assert len(count(x)) == len(x[x > 0]) == 3 and "shape=(3,)" in repr(x)
        for call in (x.numpy, x.tolist, x[0].item, lambda: x + host, lambda: count(host)):
            with pytest.raises(DeviceError, match="no_transfers"):
                call()
        with pytest.raises(DeviceError, match="no_transfers"):
            x[...] = host
    assert_matches((*masks, scaled), (host == 1, host != 1, 3 * host))


@pytest.mark.parametrize("shape", [(), (3,), (2000,), (40, 2, 50)])
def test_repr_is_cut_short_as_numpys(shape):
    x = sample(shape)
    text = np.array2string(x, separator=", ", prefix="DeviceArray(")
    assert repr(asarray(x)).startswith(f"DeviceArray({text}, ")
    assert (f"shape={shape}" in repr(asarray(x))) == (x.size > 1000)


def test_an_array_of_rank_0_is_a_number():
    total = xp.sum(xp.arange(3))
    assert [0, 1, 2, 7][total] == 7 and complex(total) == 3 and f"{total / 2:.2f}" == "1.50"
    with pytest.raises(TypeError):
        iter(total)


def test_compat_extra_and_einops():
    x = sample((4, 6))
    on, extra = asarray(x), array_api_extra
    assert array_api_compat.array_namespace(on, 1.0) is xp
    assert array_api_compat.device(on) is on.device and array_api_compat.is_writeable_array(on)
    for call in (
        lambda a: extra.kron(a[:2], a),
        lambda a: extra.pad(a, 1),
        lambda a: extra.sinc(a),
        lambda a: extra.create_diagonal(a[0], offset=1),
        lambda a: extra.atleast_nd(a, ndim=4),
        lambda a: extra.nan_to_num(a),
        lambda a: extra.isclose(a, a[0]),
        lambda a: extra.at(a, a > 0).add(1, copy=True),
        lambda a: extra.apply_where(a > 0, a, lambda b: b * 2, fill_value=0.0),
        lambda a: extra.setdiff1d(a[0], a[0, :2]),
        lambda a: einops.array_api.rearrange(a, "a (b c) -> (c a) b", c=2),
        lambda a: einops.array_api.reduce(a, "(a b) c -> c a", "mean", b=2),
        lambda a: einops.array_api.repeat(a, "a b -> a (b c)", c=2),
        lambda a: einops.array_api.pack([a, a[:, 0]], "a *")[0],
    ):
        assert_matches(call(on), call(x), rtol=1e-3, atol=1e-3)


def test_scipy(tmp_path):
    run_script(
        tmp_path,
        """
        from scipy.special import logsumexp, softmax
        x = np.random.default_rng(0).standard_normal((4, 6), "f4") * 30
        for call in (softmax, logsumexp):
            for axis in (1, None):
                found = call(asarray(x), axis=axis)
                assert isinstance(found, DeviceArray)
                np.testing.assert_allclose(found.numpy(), call(x, axis=axis), 1e-4, 1e-6)
        """,
        SCIPY_ARRAY_API="1",
    )


def test_the_library_loads_only_when_it_is_needed(tmp_path):
    script = """
        import sys
        x = zeros(2)
        assert x[1:].tolist() == [0] and "pywgsl.array" not in sys.modules
        assert (x + 1).tolist() == [1, 1]
    """
    run_script(tmp_path, script)
