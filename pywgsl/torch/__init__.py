"""PyTorch models on any GPU: `torch.compile(model, backend="pywgsl")`, and `from_module`.

PyTorch traces a model and takes it apart into Core ATen. `_graphs` lowers that to steps, by the
rules in `_aten`, `_pointwise` and `_layers`. `_source` writes the steps as a kernel.
"""

# ruff: noqa: E402
from ..runtime.tensors import import_torch

import_torch("`pywgsl.torch`")

from ._backend import backend
from ._modules import from_module
from ._weights import refresh

__all__ = ["backend", "from_module", "refresh"]
