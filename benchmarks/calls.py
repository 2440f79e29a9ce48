"""One operator call, forward or backward, as pywgsl and as PyTorch make it, and its check."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F

import pywgsl
from pywgsl import ops

from .workloads import tricubic

# As a share of the largest value. Positions are f32, so sampling errors grow with the image.
TOLERANCES = {"minimum": 0.0, "index_select": 0.0, "avg_pool2d": 2e-6, "grid_sample": 2e-4}


def to_device(tensor: torch.Tensor) -> pywgsl.DeviceArray:
    """With the same strides. It is dense in some order, or cut from a contiguous tensor."""
    if (whole := tensor._base) is not None and whole.numel() > tensor.numel():
        starts = np.unravel_index(int(tensor.storage_offset()), whole.shape)
        cuts = (slice(at, at + length) for at, length in zip(starts, tensor.shape, strict=True))
        return to_device(whole)[tuple(cuts)]
    order = sorted(range(tensor.ndim), key=lambda axis: -tensor.stride()[axis])
    return pywgsl.asarray(tensor.permute(order)).transpose(np.argsort(order).tolist())


def converted(arguments: Sequence[Any], change: Callable[[torch.Tensor], Any]) -> list[Any]:
    return [change(each) if isinstance(each, torch.Tensor) else each for each in arguments]


def _is_float(value: Any) -> bool:
    return isinstance(value, torch.Tensor) and value.is_floating_point()


def _listed(results: Any) -> list[Any]:
    return list(results) if isinstance(results, tuple) else [results]


class Call:
    """With `backward`, it finds the gradients of all floating-point arguments."""

    def __init__(self, operator: str, arguments: Sequence[Any], backward: bool) -> None:
        self.operator, self.arguments, self.backward = operator, list(arguments), backward
        self.ours = getattr(ops, operator + "_backward" * backward)
        self.has_peer = not (arguments[0].ndim == 5 and "bicubic" in map(str, arguments[2:3]))
        self.function = getattr(F, operator, None) or getattr(torch, operator)
        if not self.has_peer:
            self.function = lambda input, grid, *_: tricubic(input, grid)
        self.given = self.arguments
        if backward:
            grad = torch.empty_like(self.function(*arguments))
            grad.normal_(generator=torch.Generator(grad.device).manual_seed(0))
            self.given = [grad, *arguments]

    @functools.cached_property
    def on_device(self) -> Callable[[], Any]:
        return functools.partial(self.ours, *converted(self.given, to_device))

    def on_host(self) -> Callable[[], Any]:
        return functools.partial(self.ours, *converted(self.given, lambda x: x.numpy(force=True)))

    def in_torch(self, function: Any = None, exact: bool = False) -> Callable[[], Any]:
        function = function or self.function
        # In C order, since CUDA's gradient of padded pooling is wrong for `channels_last`.
        given = [x.double().contiguous() if exact and _is_float(x) else x for x in self.given]
        if not self.backward:
            return functools.partial(function, *given)
        arguments = [x.detach().requires_grad_() if _is_float(x) else x for x in given[1:]]
        output, inputs = function(*arguments), list(filter(_is_float, arguments))
        return lambda: torch.autograd.grad(output, inputs, given[0], retain_graph=True)

    def check(self) -> int:
        """Compare with PyTorch in float64. Gives the bytes that the call has to move."""
        results = _listed(self.on_device())
        tolerance = max(TOLERANCES[self.operator], 2e-5 * self.backward)
        if self.arguments[0].dtype == torch.float16 and tolerance:
            tolerance = 2e-3
        expected = _listed(self.in_torch(exact=True)())
        for position, (result, exact) in enumerate(zip(results, expected, strict=True)):
            if not exact.numel() and result.shape == exact.shape:
                continue
            errors = (result.torch().to(exact.device).double() - exact).abs()
            wrong = float((~(errors <= tolerance * exact.abs().max())).double().mean())
            # The grid's gradient jumps at a pixel's edge, which f32 may see on the other side.
            allowed = 0.02 if (self.operator, position) == ("grid_sample", 1) else 0.0
            if result.shape != exact.shape or wrong > allowed:
                raise AssertionError(f"{self}: {wrong:.2%} of result {position} is wrong")
        return self._bytes_read(results) + sum(result.nbytes for result in results)

    def _bytes_read(self, results: Sequence[Any]) -> int:
        sizes = [x.nbytes for x in self.given if isinstance(x, torch.Tensor)]
        if self.backward and self.operator in ("index_select", "avg_pool2d"):
            del sizes[1]  # of which only the shape is read
        elif self.operator == "index_select":
            sizes[0] = min(sizes[0], results[0].nbytes)
        elif self.operator == "grid_sample":  # a few points touch about as many pixels
            sizes[self.backward] = min(
                sizes[self.backward], 2 * self.function(*self.arguments).nbytes
            )
        return sum(sizes)

    def __str__(self) -> str:
        def shown(value: Any) -> str:
            if not isinstance(value, torch.Tensor):
                return repr(value)
            dtype = str(value.dtype).removeprefix("torch.")
            return f"{dtype}{list(value.shape)}{'' if value.is_contiguous() else ' strided'}"

        name = self.operator + "_backward" * self.backward
        return f"{name}({', '.join(map(shown, self.arguments))})"
