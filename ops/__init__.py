"""Four PyTorch operators, written in pywgsl's public language alone.

Each takes NumPy arrays, tensors or device arrays, and returns the same kind.
"""

from ._avg_pool2d import avg_pool2d
from ._grid_sample import grid_sample
from ._index_select import index_select
from ._minimum import minimum

__all__ = ["avg_pool2d", "grid_sample", "index_select", "minimum"]
