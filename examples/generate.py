"""Continues a text with DistilGPT-2. Pass a model's name or folder to use another."""

import sys
from typing import Any

import torch  # the `models` extra
from transformers import AutoModelForCausalLM, AutoTokenizer  # the `models` extra

import pywgsl.array as xp
import pywgsl.torch


class NextToken(torch.nn.Module):
    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        return self.model(tokens, use_cache=False, logits_to_keep=1).logits.argmax(-1)


def main(name: str = "distilbert/distilgpt2", count: int = 8) -> None:
    model: Any = AutoModelForCausalLM.from_pretrained(name).eval()
    tokenizer = AutoTokenizer.from_pretrained(name)
    prompt = tokenizer("A graphics card is", return_tensors="pt")
    free = [{1: torch.export.Dim("length", max=512)}]
    step = pywgsl.torch.from_module(NextToken(model).eval(), prompt["input_ids"], free)

    tokens = pywgsl.asarray(prompt["input_ids"])
    for _ in range(count):  # the text stays on the GPU
        tokens = xp.concat([tokens, step(tokens)], axis=1)
    print(tokenizer.decode(tokens[0].tolist()))
    wanted = model.generate(**prompt, max_new_tokens=count, do_sample=False)
    assert tokens[:, : wanted.shape[1]].tolist() == wanted.tolist()


if __name__ == "__main__":
    main(*sys.argv[1:2])  # type: ignore[arg-type]
