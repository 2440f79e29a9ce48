"""Each rule on PyTorch's own samples. `SAMPLES=100` takes more than two for each operator."""

import functools
import os
import random

import pytest
import torch
from torch.utils import _pytree as pytree

from pywgsl.torch import _aten, _calls, _pointwise, from_module

FLOATS = """
view permute transpose expand unsqueeze squeeze diagonal select narrow split chunk flip clone roll
repeat cat stack constant_pad_nd pad.reflect pad.replicate full_like new_zeros masked_fill tril sum
prod mean var std any all amax amin argmax argmin max.reduction_with_dim min.reduction_with_dim
max.reduction_no_dim cumsum softmax log_softmax layer_norm group_norm instance_norm batch_norm
normalize sort topk embedding index_select gather __getitem__ slice_scatter select_scatter scatter
scatter_add mm bmm addmm matmul linear einsum conv1d conv2d conv3d conv_transpose1d
conv_transpose2d conv_transpose3d scaled_dot_product_attention max_pool1d max_pool2d max_pool3d
avg_pool1d avg_pool2d avg_pool3d adaptive_avg_pool1d adaptive_avg_pool2d adaptive_avg_pool3d
grid_sample interpolate.nearest interpolate.bilinear pixel_shuffle
unfold index_put
"""
POINTWISE = """
abs acos acosh asin asinh atan atan2 atanh ceil copysign cos cosh exp expm1 floor floor_divide
hypot isinf isnan log log10 log1p log2 logaddexp logical_and logical_not logical_or logical_xor
maximum minimum reciprocal remainder round signbit sin sinh sqrt tan tanh trunc eq ne lt le gt ge
neg mul add sub div.no_rounding_mode div.trunc_rounding div.floor_rounding fmod pow sign where
clamp hardtanh relu leaky_relu elu rsqrt exp2 erf erfc lgamma sigmoid silu hardsigmoid hardswish
gelu softplus mish
"""
WHOLE = """
bitwise_and bitwise_or bitwise_xor bitwise_not bitwise_left_shift bitwise_right_shift add mul
remainder fmod div.trunc_rounding div.no_rounding_mode floor_divide clamp lt sign relu abs sum
cumsum amax mm
"""
BOOLS = "add mul bitwise_not eq where sum cat"
SAMPLES = int(os.environ.get("SAMPLES", 2))


@functools.cache
def infos():
    from torch.testing._internal.common_methods_invocations import op_db

    found = {}
    for info in op_db:
        name = ".".join(
            filter(None, [info.name.removeprefix("nn.functional."), info.variant_test_name])
        )
        if name not in found or (info.name.startswith("nn.") and name != "unfold"):
            found[name] = info
    return found


class Calls(torch.nn.Module):
    """Several samples, whose tensors are its arguments, or with `constant` all but the first."""

    def __init__(self, samples, constant):
        super().__init__()
        self.calls, self.given = [], []
        for function, sample in samples:
            flat, spec = pytree.tree_flatten(((sample.input, *sample.args), sample.kwargs))
            places = [k for k, x in enumerate(flat) if isinstance(x, torch.Tensor)][
                : 1 if constant else None
            ]
            self.calls.append((function, flat, spec, places))
            self.given += [flat[k].clone() for k in places]

    def forward(self, *tensors):
        remaining, results = iter(tensors), []
        for function, flat, spec, places in self.calls:
            own = [next(remaining) if k in places else x for k, x in enumerate(flat)]
            args, keywords = pytree.tree_unflatten(own, spec)
            results += pytree.tree_leaves(function(*args, **keywords))
        return tuple(results)


def is_for_inference(name, sample):
    keywords, tensors = sample.kwargs, pytree.tree_leaves((sample.input, sample.args))
    if keywords.get("training") or keywords.get("dropout_p") or keywords.get("max_norm"):
        return False
    if name == "instance_norm" and keywords.get("running_mean") is not None:
        return False
    if name == "narrow" and isinstance(sample.args[1], torch.Tensor):  # which PyTorch cannot export
        return False
    # The rows that the documentation lists as missing.
    is_masked = name in ("__getitem__", "index_put") and any(
        getattr(x, "dtype", None) is torch.bool for x in tensors
    )
    accumulates = name == "index_put" and keywords.get("accumulate")
    is_wide = any(
        x in (torch.float64, torch.complex64, torch.complex128)
        for x in keywords.values()
        if isinstance(x, torch.dtype)
    )
    return not (
        is_masked or accumulates or is_wide or "reduce" in keywords or "decimals" in keywords
    )


def samples_of(name, dtype):
    torch.manual_seed(0)
    info = infos()[name]
    found = [x for x in info.sample_inputs("cpu", dtype) if is_for_inference(name, x)]
    random.Random(0).shuffle(found)
    function = {
        "scaled_dot_product_attention": torch.nn.functional.scaled_dot_product_attention
    }.get(name, info.op)
    return [(function, each) for each in found[:SAMPLES]]


def check(samples, constant=False):
    model = Calls(samples, constant)
    found, wanted = from_module(model, model.given)(*model.given), model(*model.given)
    for k, (own, right) in enumerate(zip(found, wanted, strict=True)):
        slack = (
            1e-5 * float(right.nan_to_num(0, 0, 0).abs().max())
            if right.is_floating_point() and right.numel()
            else 0
        )
        text = lambda message, k=k: f"result {k}: {message}"
        torch.testing.assert_close(
            torch.as_tensor(own), right, rtol=1e-4, atol=slack, equal_nan=True, msg=text
        )


@pytest.mark.slow
@pytest.mark.parametrize("name", FLOATS.split())
def test_an_operator(name):
    samples = samples_of(name, torch.float32)
    if "conv" in name or name in ("linear", "mm", "addmm"):  # whose weights may be known beforehand
        check(samples[::2], constant=True)
        samples = samples[1::2]
    check(samples)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("names", "dtype"),
    [(POINTWISE, torch.float32), (WHOLE, torch.int64), (BOOLS, torch.bool)],
    ids=["floats", "ints", "bools"],
)
def test_pointwise_operators(names, dtype):
    for first in range(0, len(listed := names.split()), 8):
        print(some := listed[first : first + 8])
        check([each for name in some for each in samples_of(name, dtype)])


def test_every_pointwise_rule_has_samples():
    rules = {x for x in (*vars(_pointwise), *_pointwise.FROM_ARRAYS) if _calls._scalar_function(x)}
    assert rules <= {x.partition(".")[0] for x in (POINTWISE + WHOLE).split()}
    assert rules.isdisjoint(_aten.RULES)
