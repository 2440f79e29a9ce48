"""Ranks sentences by their meaning with MiniLM. Pass a model's name or folder to use another."""

import sys

import torch  # the `models` extra
from transformers import AutoModel, AutoTokenizer  # the `models` extra

SENTENCES = [
    "How do I run Python on a graphics card?",
    "The soup needs more salt.",
    "Compute shaders execute on the GPU.",
    "Our train leaves at noon.",
]


def main(name: str = "sentence-transformers/all-MiniLM-L6-v2") -> None:
    model = AutoModel.from_pretrained(name).eval()
    tokens = AutoTokenizer.from_pretrained(name)(SENTENCES, padding=True, return_tensors="pt")
    with torch.no_grad():
        states = torch.compile(model, backend="pywgsl")(**tokens).last_hidden_state
        torch.testing.assert_close(states, model(**tokens).last_hidden_state, atol=1e-3, rtol=1e-3)
    meanings = torch.nn.functional.normalize((states * tokens["attention_mask"][..., None]).sum(1))
    for likeness, sentence in sorted(zip(meanings @ meanings[0], SENTENCES, strict=True))[::-1]:
        print(f"{likeness:5.2f} {sentence}")


if __name__ == "__main__":
    main(*sys.argv[1:2])
