"""Names what a picture shows with ResNet-50, and can export the model for a browser."""

import argparse
from pathlib import Path

import numpy as np
import torch  # the `models` extra
from PIL import Image, ImageOps
from transformers import AutoModelForImageClassification  # the `models` extra

import pywgsl.torch

PICTURE = Path(__file__).parent.parent / "docs/spheres.png"
MEAN, DEVIATION = torch.tensor([0.485, 0.456, 0.406]), torch.tensor([0.229, 0.224, 0.225])


def main(name: str = "microsoft/resnet-50", picture: Path = PICTURE, folder: str = "") -> None:
    model = AutoModelForImageClassification.from_pretrained(name).eval()
    square = ImageOps.fit(Image.open(picture).convert("RGB"), (224, 224))
    pixels = (torch.tensor(np.array(square)) / 255 - MEAN) / DEVIATION
    batch = pixels.permute(2, 0, 1)[None]

    # PyTorch would take an example with one picture to mean that there is always one.
    free = [{0: torch.export.Dim("batch", max=256)}]
    classify = pywgsl.torch.from_module(model, batch.repeat(2, 1, 1, 1), free)
    scores = classify(batch).logits.torch()
    with torch.no_grad():
        torch.testing.assert_close(scores, model(batch).logits, atol=1e-3, rtol=1e-3)
    for share, label in zip(*scores[0].softmax(0).topk(3), strict=True):
        print(f"{share:4.0%} {model.config.id2label[int(label)]}")
    if folder:
        pywgsl.export(folder, classify=classify)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("picture", nargs="?", type=Path, default=PICTURE)
    parser.add_argument("--model", default="microsoft/resnet-50", help="on the hub, or a folder")
    parser.add_argument("--export", default="", metavar="FOLDER")
    options = parser.parse_args()
    main(options.model, options.picture, options.export)
