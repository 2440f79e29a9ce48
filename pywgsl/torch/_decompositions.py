"""How PyTorch is to take operators apart, so that what is left has rules."""

from __future__ import annotations

import functools
from collections.abc import Mapping
from typing import Any

import torch
from torch._decomp import core_aten_decompositions, get_decompositions
from torch.nn import functional

from ._calls import fits_attention

aten = torch.ops.aten
_KEPT = "silu", "hardswish", "hardsigmoid", "embedding", "erfc"
_DECOMPOSED = """
_native_batch_norm_legit _native_batch_norm_legit_functional upsample_nearest1d upsample_nearest2d
upsample_nearest3d upsample_linear1d upsample_bilinear2d upsample_trilinear3d upsample_bicubic2d
_upsample_nearest_exact1d _upsample_nearest_exact2d _upsample_nearest_exact3d reflection_pad1d
reflection_pad2d reflection_pad3d replication_pad1d replication_pad2d replication_pad3d
native_dropout linalg_vector_norm im2col clamp_min clamp_max empty_like new_empty empty_permuted
"""
"""Besides those that PyTorch takes apart to get to Core ATen."""
ATTENTION = aten._scaled_dot_product_flash_attention_for_cpu.default


def _batch_norm(
    x: Any, weight: Any, bias: Any, mean: Any, variance: Any, momentum: float, eps: float
) -> Any:
    """As one scale and one shift, which are constants."""
    scale = (variance.float() + eps).rsqrt() * (1 if weight is None else weight)
    shift = -mean * scale if bias is None else bias - mean * scale
    shape = (-1, *[1] * (x.ndim - 2))
    return (x * scale.view(shape) + shift.view(shape)).to(x.dtype), x.new_zeros(0), x.new_zeros(0)


def _var_mean(x: Any, dim: Any = None, *, correction: Any = None, keepdim: bool = False) -> Any:
    return aten.var.correction(x, dim, correction=correction, keepdim=keepdim), x.mean(dim, keepdim)


def _group_norm(
    x: Any, weight: Any, bias: Any, batch: Any, channels: Any, size: Any, groups: int, eps: float
) -> Any:
    rows = x.reshape(batch, groups, channels // groups * size)
    y, mean, factor = aten.native_layer_norm(rows, rows.shape[-1:], None, None, eps)
    y, shape = y.view(x.shape), (-1, *[1] * (x.ndim - 2))
    y = y if weight is None else y * weight.view(shape)
    return y if bias is None else y + bias.view(shape), mean.squeeze(-1), factor.squeeze(-1)


def _addmm(bias: Any, a: Any, b: Any, *, beta: Any = 1, alpha: Any = 1) -> Any:
    if alpha == beta == 1 and a.dtype.is_floating_point:
        return NotImplemented
    return (a @ b) * alpha + bias * beta if beta else (a @ b) * alpha


def _attention(usual: Any, query: Any, key: Any, value: Any, *args: Any, **keywords: Any) -> Any:
    fits = fits_attention([query.shape[-1], value.shape[-1]])
    return NotImplemented if fits else usual(query, key, value, *args, **keywords)


def _encoder_layer(x: Any, width: int, heads: int, *rest: Any) -> Any:
    """What `nn.TransformerEncoderLayer` calls as one operator when it needs no gradients."""
    (into, out), (uses_gelu, norm_first, eps) = (rest[:2], rest[2:4]), rest[4:7]
    (*norms, widen, narrow), (mask, kind) = (
        (rest[k : k + 2] for k in range(7, 15, 2)),
        (*rest[15:], None, None)[:2],
    )
    allowed = None if mask is None else ~(mask[:, None, None] if kind == 1 else mask).bool()

    def attend(x: Any) -> Any:
        parts = (
            functional.linear(x, *into)
            .unflatten(-1, (3, heads, width // heads))
            .permute(2, 0, 3, 1, 4)
        )
        mixed = functional.scaled_dot_product_attention(parts[0], parts[1], parts[2], allowed)
        return functional.linear(mixed.transpose(1, 2).flatten(2), *out)

    def feed(x: Any) -> Any:
        return functional.linear(
            (functional.gelu if uses_gelu else torch.relu)(functional.linear(x, *widen)), *narrow
        )

    for block, (weight, bias) in zip((attend, feed), norms, strict=True):
        norm = lambda y: functional.layer_norm(y, (width,), weight, bias, eps)
        x = x + block(norm(x)) if norm_first else norm(x + block(x))
    return x


def decompositions(usual: Mapping[Any, Any] | None = None) -> dict[Any, Any]:
    """PyTorch's, but for the operators that have a rule here."""
    table = dict((core_aten_decompositions() if usual is None else usual).items())
    table |= get_decompositions([getattr(aten, name) for name in _DECOMPOSED.split()])
    table = {x: y for x, y in table.items() if x.name().partition(".")[0][6:] not in _KEPT}
    table[aten._native_batch_norm_legit_no_training.default] = _batch_norm
    table[aten.addmm.default], table[aten.native_group_norm.default] = _addmm, _group_norm
    table[aten.var_mean.correction] = _var_mean
    table[ATTENTION] = functools.partial(_attention, torch._decomp.decomposition_table[ATTENTION])
    table[aten._transformer_encoder_layer_fwd.default] = _encoder_layer
    return table
