"""Four PyTorch operators and their gradients, written in pywgsl's public language alone.

Each takes NumPy arrays, tensors or device arrays, and returns the same kind. With tensors they are
registered PyTorch operators, which autograd and `torch.compile` understand.
"""

from contextlib import AbstractContextManager
from typing import Any

from ._api import (
    avg_pool2d,
    avg_pool2d_backward,
    grid_sample,
    grid_sample_backward,
    index_select,
    index_select_backward,
    minimum,
    minimum_backward,
)

__all__ = [
    "avg_pool2d",
    "avg_pool2d_backward",
    "grid_sample",
    "grid_sample_backward",
    "index_select",
    "index_select_backward",
    "minimum",
    "minimum_backward",
    "override",
]


def override() -> AbstractContextManager[Any]:
    """Within the `with` block, PyTorch's own four functions and their methods run these."""
    try:
        from ._override import Override
    except ImportError as error:
        raise ImportError("`override` needs PyTorch: `pip install 'pywgsl[torch]'`") from error
    return Override()
