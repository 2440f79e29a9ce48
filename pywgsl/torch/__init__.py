"""PyTorch models on any GPU: `torch.compile(model, backend="pywgsl")`, and `from_module`.

PyTorch traces a model and takes it apart into Core ATen. `_graphs` lowers that to steps, by the
rules in `_aten`, `_pointwise` and `_layers`. `_source` writes the steps as a kernel.
"""

try:
    import torch  # noqa: F401
except ImportError as error:
    raise ImportError("`pywgsl.torch` needs PyTorch: `pip install 'pywgsl[torch]'`") from error

from ._backend import backend
from ._modules import from_module
from ._weights import refresh

__all__ = ["backend", "from_module", "refresh"]
