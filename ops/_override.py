"""Sends an unmodified model's calls of the four PyTorch functions to ours."""

from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from torch.overrides import TorchFunctionMode

from ._api import avg_pool2d, grid_sample, index_select, minimum

REPLACEMENTS: dict[Any, Callable[..., Any]] = {
    torch.minimum: minimum,
    torch.Tensor.minimum: minimum,
    torch.index_select: index_select,
    torch.Tensor.index_select: index_select,
    F.avg_pool2d: avg_pool2d,
    F.grid_sample: grid_sample,
}


class Override(TorchFunctionMode):
    def __torch_function__(
        self,
        func: Any,
        types: Any,
        args: tuple[Any, ...] = (),
        kwargs: dict[str, Any] | None = None,
    ) -> Any:
        keywords = dict(kwargs or {})
        ours = REPLACEMENTS.get(func)
        if func in (torch.min, torch.Tensor.min):
            other = args[1] if len(args) > 1 else keywords.get("other")
            ours = minimum if isinstance(other, torch.Tensor) else None
        if ours is None:
            return func(*args, **keywords)
        out = keywords.pop("out", None)
        if out is not None and any(
            n > 1 and not s for n, s in zip(out.shape, out.stride(), strict=True)
        ):
            raise RuntimeError("unsupported operation: several elements of `out` are one in memory")
        result = ours(*args, **keywords)
        if out is None:
            return result
        if result.requires_grad or not torch.can_cast(result.dtype, out.dtype):
            raise RuntimeError(
                f"an `out` of {out.dtype} cannot take a {result.dtype} result, or one that "
                "requires grad"
            )
        return out.resize_(result.shape).copy_(result)
