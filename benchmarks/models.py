"""Times whole models beside PyTorch eager, from host tensors to host tensors, in f32."""

import copy
import time
from collections.abc import Callable, Iterator
from typing import Any

import torch

from .race import CUDA, PEER, ours, race, theirs


def _vision(name: str) -> Callable[[int], Any]:
    def make(batch: int) -> Any:
        import torchvision

        return getattr(torchvision.models, name)(), (torch.randn(batch, 3, 224, 224),)

    return make


class _Encoder(torch.nn.Module):
    """With the sizes of all-MiniLM-L6-v2."""

    def __init__(self) -> None:
        import transformers

        super().__init__()
        sizes: Any = {"hidden_size": 384, "num_hidden_layers": 6, "intermediate_size": 1536}
        self.bert = transformers.BertModel(transformers.BertConfig(**sizes))

    def forward(self, tokens: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
        return self.bert(tokens, attention_mask=mask).last_hidden_state


def _minilm(batch: int) -> Any:
    return _Encoder(), (
        torch.randint(30522, (batch, 128)),
        torch.ones(batch, 128, dtype=torch.int64),
    )


MODELS = {
    "ResNet-18": _vision("resnet18"),
    "ResNet-50": _vision("resnet50"),
    "DenseNet-121": _vision("densenet121"),
    "MobileNetV3-Large": _vision("mobilenet_v3_large"),
    "ViT-B/16": _vision("vit_b_16"),
    "MiniLM-L6": _minilm,
}


def prepared(name: str, batch: int) -> tuple[Callable[[], Any], Callable[[], Any], float]:
    """A call of each, once they agree, and the seconds that the first compiled call took."""
    if CUDA:
        torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = False
    torch.manual_seed(0)
    torch.compiler.reset()
    model, inputs = MODELS[name](batch)
    for each in model.modules():  # some start as zeros, or so small that any result would pass
        if isinstance(each, torch.nn.Linear):
            each.reset_parameters()
    compiled = torch.compile(model.eval(), backend="pywgsl", fullgraph=True, dynamic=False)
    peer = copy.deepcopy(model).to(PEER)
    mine: Any = torch.no_grad()(lambda: compiled(*inputs))
    eager: Any = torch.no_grad()(lambda: peer(*(each.to(PEER) for each in inputs)).cpu())
    start = time.perf_counter()
    found, first, wanted = mine(), time.perf_counter() - start, eager()
    if not torch.allclose(found, wanted, 0, 1e-4 * float(wanted.abs().max())):
        raise SystemExit(f"{name}: the result is not PyTorch's")
    return mine, eager, first


def rows(shrink: int, seconds: float) -> Iterator[dict[str, Any]]:
    """`shrink` divides the batches. Times are microseconds, but for the `first` call's seconds."""
    for name in MODELS:
        for batch in dict.fromkeys((1, max(32 // shrink, 1))):
            mine, eager, first = prepared(name, batch)
            times = [x.microseconds for x in race([ours(mine), theirs(eager)], seconds, 5)]
            yield {
                "name": name,
                "size": str(batch),
                "pywgsl": times[0],
                "eager": times[1],
                "first": first,
            }
