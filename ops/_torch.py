"""The operators as PyTorch's own: `torch.ops.pywgsl.*`, with fake kernels and autograd.

Each has a `_like` function that checks shapes and makes its empty results. That is its fake kernel,
and the real one fills the same tensors, so the two cannot differ in layout, dtype or device.
"""

import functools
import operator
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from . import _avg_pool2d, _grid_sample, _index_select, _minimum
from ._arrays import operand, refuse_tangent
from ._avg_pool2d.window import pairs, read_window

_LIBRARY = torch.library.Library("pywgsl", "FRAGMENT")
_POOLING = "int[] kernel_size, int[] stride, int[] padding, bool ceil_mode, "
_POOLING += "bool count_include_pad, int? divisor_override"
_SAMPLING = "Tensor input, Tensor grid, str mode, str padding_mode, bool align_corners"


def _numpy(value: Any) -> Any:
    if not isinstance(value, Tensor):
        return value
    return (value.float() if value.dtype == torch.bfloat16 else value).numpy(force=True)


def _without_tangents(usual: Any, keys: Any, *args: Any) -> Any:
    for each in args:
        if isinstance(each, Tensor):
            refuse_tangent(each)
    return usual.call_boxed(keys, *args)


def _define(name: str, schema: str, like: Callable[..., Any], compute: Callable[..., Any]) -> Any:
    def fake(*args: Any) -> Any:
        tensors = [each for each in args if isinstance(each, Tensor)]
        devices = {each.device for each in tensors if each.ndim or each.device.type != "cpu"}
        if len(devices) > 1:
            raise RuntimeError(f"the tensors are on different devices: {sorted(map(str, devices))}")
        return like(*args)

    def real(*args: Any) -> Any:
        outs, results = fake(*args), compute(*args)
        pairs = zip(outs, results, strict=True) if isinstance(outs, tuple) else [(outs, results)]
        for out, result in pairs:
            if result is not None:
                out.copy_(result if isinstance(result, Tensor) else torch.from_numpy(result))
        return outs

    defined = torch.library.custom_op(f"pywgsl::{name}", real, mutates_args=(), schema=schema)
    defined.register_fake(fake)
    for key in (
        ("AutogradCPU", "AutogradCUDA", "AutogradMPS")
        if hasattr(torch.library, "get_kernel")
        else ()
    ):
        usual = torch.library.get_kernel(f"pywgsl::{name}", key)
        _LIBRARY.impl(name, functools.partial(_without_tangents, usual), key, with_keyset=True)
    return defined


def _on_numpy(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *args: function(*map(_numpy, args))


def _tensor(value: Any, name: str, beside: Sequence[Any]) -> Tensor:
    if not isinstance(value, Tensor):
        device = next(each.device for each in beside if isinstance(each, Tensor))
        if torch.compiler.is_compiling():
            return torch.as_tensor(value, device=device)
        return torch.tensor(np.array(operand(value, name)), device=device)
    return value


def _tensors(**values: Any) -> list[Tensor]:
    return [_tensor(value, name, list(values.values())) for name, value in values.items()]


def _is_transformed(*tensors: Tensor) -> bool:
    """Whether forward mode or `torch.func` follows one. A registered operator can have neither."""
    if torch.compiler.is_compiling():
        for each in tensors:
            refuse_tangent(each)
        return False
    return any(
        torch._C._functorch.is_functorch_wrapped_tensor(each)
        or torch.autograd.forward_ad.unpack_dual(each).tangent is not None
        for each in tensors
    )


def _as_kernel(kernel: Any, tensors: Sequence[Tensor], dtype: torch.dtype, *options: Any) -> Tensor:
    widened = (x.float() if x.dtype == torch.bfloat16 else x for x in tensors)
    return kernel(*widened, *options).to(dtype)


def _gradients_like(tensors: Sequence[Tensor], wanted: Sequence[bool]) -> tuple[Tensor, ...]:
    """A schema cannot return None, so a gradient that is not wanted is an empty tensor."""
    return tuple(
        x.new_empty(x.shape if want else 0) for x, want in zip(tensors, wanted, strict=True)
    )


def _or_none(gradients: Sequence[Tensor], wanted: Sequence[bool]) -> tuple[Any, Any]:
    return gradients[0] if wanted[0] else None, gradients[1] if wanted[1] else None


def _save(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
    ctx.save_for_backward(*(each for each in inputs if isinstance(each, Tensor)))
    ctx.options = [each for each in inputs if not isinstance(each, Tensor)]


def _minimum_like(input: Tensor, other: Tensor) -> Tensor:
    shape = torch.broadcast_shapes(input.shape, other.shape)
    model = input if input.shape == shape and input.ndim else other
    device = other.device if input.device.type == "cpu" and not input.ndim else input.device
    dtype = torch.result_type(input, other)
    if model.shape == shape:
        return torch.empty_like(model, dtype=dtype, device=device)
    return model.new_empty(shape, dtype=dtype, device=device)


def _promoted(input: Tensor, other: Tensor) -> tuple[Any, Any]:
    dtype = torch.result_type(input, other)
    return _numpy(input.to(dtype)), _numpy(other.to(dtype))


_minimum_op = _define(
    "minimum",
    "(Tensor input, Tensor other) -> Tensor",
    _minimum_like,
    lambda input, other: _minimum.forward(*_promoted(input, other)),
)
_minimum_backward_op = _define(
    "minimum_backward",
    "(Tensor grad_output, Tensor input, Tensor other, bool[] wanted) -> (Tensor, Tensor)",
    lambda grad, input, other, wanted: _gradients_like((input, other), wanted),
    lambda grad, input, other, wanted: _minimum.backward(
        _numpy(grad), *_promoted(input, other), wanted
    ),
)


def minimum(input: Any, other: Any) -> Tensor:
    pair = _tensors(input=input, other=other)
    if _is_transformed(*pair):
        dtype = torch.result_type(*pair)
        return _as_kernel(_minimum.minimum, [each.to(dtype) for each in pair], dtype)
    return _minimum_op(*pair)


def minimum_backward(
    grad_output: Any, input: Any, other: Any, wanted: Sequence[bool]
) -> tuple[Any, Any]:
    grad, a, b = _tensors(grad_output=grad_output, input=input, other=other)
    wanted = [bool(wanted[0]) and a.is_floating_point(), bool(wanted[1]) and b.is_floating_point()]
    return _or_none(_minimum_backward_op(grad, a, b, wanted), wanted)


def _minimum_gradient(ctx: Any, grad: Tensor) -> tuple[Any, Any]:
    input, other = ctx.saved_tensors
    return minimum_backward(grad, input, other, ctx.needs_input_grad)


def _minimum_second(ctx: Any, *grads: Tensor) -> tuple[Any, ...]:
    """Each gradient is `grad_output` times weights that are constant almost everywhere."""
    grad, input, other = ctx.saved_tensors
    dtype = torch.result_type(input, other)
    a, b = (each.to(dtype).expand(grad.shape) for each in (input, other))
    terms = [
        minimum_backward(each.expand(grad.shape), *pair, (True, False))[0]
        for each, pair, wanted in zip(grads, ((a, b), (b, a)), ctx.options[0], strict=True)
        if wanted
    ]
    return sum(terms) if terms else None, None, None, None


_minimum_op.register_autograd(_minimum_gradient, setup_context=_save)
_minimum_backward_op.register_autograd(_minimum_second, setup_context=_save)


def _select_bits(input: Tensor, dim: int, index: Tensor) -> Tensor:
    """As integers of the same size, which NumPy has for every dtype."""
    bits = {1: torch.uint8, 2: torch.int16, 4: torch.int32, 8: torch.int64}.get(
        input.itemsize, input.dtype
    )
    source = input.resolve_conj().resolve_neg().view(bits)
    return torch.from_numpy(_index_select.forward(_numpy(source), dim, _numpy(index))).view(
        input.dtype
    )


def _stand_in(grad: Tensor, shape: Sequence[int]) -> np.ndarray:
    """An input of which only the shape and dtype are read."""
    return np.broadcast_to(_numpy(grad.new_zeros(())), shape)


def _selection_gradient(grad: Tensor, shape: Sequence[int], dim: int, index: Tensor) -> Any:
    result = _index_select.backward(_numpy(grad), _stand_in(grad, shape), dim, _numpy(index))
    if torch.are_deterministic_algorithms_enabled() and index.unique().numel() < index.numel():
        # Atomics add repeated positions in any order, and PyTorch has a way that does not.
        return grad.new_zeros(shape, dtype=torch.float32).index_add_(dim, index, grad.float())
    return result


_index_select_op = _define(
    "index_select",
    "(Tensor input, int dim, Tensor index) -> Tensor",
    lambda input, dim, index: input.new_empty(
        _index_select.output_shape(tuple(input.shape), dim, index)
    ),
    _select_bits,
)
_index_select_backward_op = _define(
    "index_select_backward",
    "(Tensor grad_output, SymInt[] shape, int dim, Tensor index) -> Tensor",
    lambda grad, shape, dim, index: grad.new_empty(shape),
    _selection_gradient,
)


def index_select(input: Any, dim: int, index: Any) -> Tensor:
    source, positions = _tensors(input=input, index=index)
    if _is_transformed(source):
        return _as_kernel(_index_select.index_select, [source, positions], source.dtype, dim)
    return _index_select_op(source, operator.index(dim), positions)


def index_select_backward(grad_output: Any, input: Any, dim: int, index: Any) -> Tensor:
    grad, source, positions = _tensors(grad_output=grad_output, input=input, index=index)
    if not source.is_floating_point():
        raise NotImplementedError(
            f"`input` must be of floats to have a gradient, not {source.dtype}"
        )
    total = _index_select_backward_op(grad, source.shape, operator.index(dim), positions)
    return total.to(source.dtype)


def _save_selection(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    ctx.shape, ctx.dim = inputs[0].shape, inputs[-2]
    ctx.save_for_backward(inputs[-1])


_index_select_op.register_autograd(
    lambda ctx, grad: (
        _index_select_backward_op(grad, ctx.shape, ctx.dim, *ctx.saved_tensors),
        None,
        None,
    ),
    setup_context=_save_selection,
)
_index_select_backward_op.register_autograd(
    lambda ctx, grad: (_index_select_op(grad, ctx.dim, *ctx.saved_tensors), None, None, None),
    setup_context=_save_selection,
)


def _like_images(input: Tensor, shape: Sequence[int]) -> Tensor:
    last = _avg_pool2d.is_channels_last(input.shape, input.stride())
    layout = torch.channels_last if last else torch.contiguous_format
    return torch.empty(shape, dtype=input.dtype, device=input.device, memory_format=layout)


_avg_pool2d_op = _define(
    "avg_pool2d",
    f"(Tensor input, {_POOLING}) -> Tensor",
    lambda input, *options: _like_images(
        input, read_window(*options).output_shape(tuple(input.shape))
    ),
    _on_numpy(_avg_pool2d.forward),
)
_avg_pool2d_backward_op = _define(
    "avg_pool2d_backward",
    f"(Tensor grad_output, Tensor input, {_POOLING}) -> Tensor",
    lambda grad, input, *options: _like_images(input, input.shape),
    _on_numpy(_avg_pool2d.backward),
)


def _pooling(
    kernel_size: Any, stride: Any, padding: Any, ceil_mode: bool, with_padding: bool, divisor: Any
) -> list[Any]:
    return [*pairs(kernel_size, stride, padding), bool(ceil_mode), bool(with_padding), divisor]


def avg_pool2d(input: Any, *options: Any) -> Tensor:
    (images,), window = _tensors(input=input), _pooling(*options)
    if _is_transformed(images):
        return _as_kernel(
            _avg_pool2d.avg_pool2d, [images], images.dtype, *_avg_pool2d.passable(tuple(window))
        )
    return _avg_pool2d_op(images, *window)


def avg_pool2d_backward(grad_output: Any, input: Any, *options: Any) -> Tensor:
    return _avg_pool2d_backward_op(
        *_tensors(grad_output=grad_output, input=input), *_pooling(*options)
    )


_avg_pool2d_op.register_autograd(
    lambda ctx, grad: (
        _avg_pool2d_backward_op(grad, *ctx.saved_tensors, *ctx.options),
        *[None] * 6,
    ),
    setup_context=_save,
)
_avg_pool2d_backward_op.register_autograd(
    lambda ctx, grad: (_avg_pool2d_op(grad, *ctx.options), *[None] * 7), setup_context=_save
)


def _sampling_gradients(*args: Any) -> Any:
    if args[-1][0] and torch.are_deterministic_algorithms_enabled():
        text = "pywgsl's grid_sample_backward does not have a deterministic implementation, "
        text += "but you set "
        if not torch.is_deterministic_algorithms_warn_only_enabled():
            raise RuntimeError(text + "'torch.use_deterministic_algorithms(True)'")
        warnings.warn(
            text + "'torch.use_deterministic_algorithms(True, warn_only=True)'", stacklevel=2
        )
    return _grid_sample.backward(*map(_numpy, args))


_grid_sample_op = _define(
    "grid_sample",
    f"({_SAMPLING}) -> Tensor",
    lambda input, grid, *options: input.new_empty(_grid_sample.output_shape(input, grid)),
    _on_numpy(_grid_sample.forward),
)
_grid_sample_backward_op = _define(
    "grid_sample_backward",
    f"(Tensor grad_output, {_SAMPLING}, bool[] wanted) -> (Tensor, Tensor)",
    lambda grad, input, grid, *options: _gradients_like((input, grid), options[-1]),
    _sampling_gradients,
)


def grid_sample(input: Any, grid: Any, *options: Any) -> Tensor:
    how = _grid_sample.sampling(*options)
    images, points = _tensors(input=input, grid=grid)
    kind = images.device.type
    if kind != "meta" and torch.is_autocast_enabled(kind):  # as PyTorch's own does there
        dtype = torch.promote_types(images.dtype, points.dtype)
        dtype = torch.promote_types(dtype, torch.float32) if kind == "cpu" else dtype
        images, points = images.to(dtype), points.to(dtype)
    if _is_transformed(images, points):
        return _as_kernel(_grid_sample.grid_sample, [images, points], images.dtype, *how)
    return _grid_sample_op(images, points, *how)


def grid_sample_backward(grad_output: Any, input: Any, grid: Any, *options: Any) -> tuple[Any, Any]:
    how, wanted = _grid_sample.sampling(*options[:-1]), [bool(each) for each in options[-1]]
    tensors = _tensors(grad_output=grad_output, input=input, grid=grid)
    return _or_none(_grid_sample_backward_op(*tensors, *how, wanted), wanted)


def _grid_sample_gradient(ctx: Any, grad: Tensor) -> tuple[Any, ...]:
    input, grid = ctx.saved_tensors
    return (
        *grid_sample_backward(grad, input, grid, *ctx.options, ctx.needs_input_grad[:2]),
        None,
        None,
        None,
    )


def _grid_sample_second(ctx: Any, *grads: Tensor) -> tuple[Any, ...]:
    *how, wanted = ctx.options
    cotangents = tuple(x.float() if y else None for x, y in zip(grads, wanted, strict=True))
    tensors = [each.float() for each in ctx.saved_tensors]
    found = _grid_sample.second(cotangents, *tensors, _grid_sample.sampling(*how))
    return *(x.to(y.dtype) for x, y in zip(found, ctx.saved_tensors, strict=True)), *[None] * 4


_grid_sample_op.register_autograd(_grid_sample_gradient, setup_context=_save)
_grid_sample_backward_op.register_autograd(_grid_sample_second, setup_context=_save)
