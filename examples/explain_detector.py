"""Explain the box that DETR is surest of in a photo. With `--method rise`, this is D-RISE.

python examples/explain_detector.py photo.jpg
"""

import argparse
from pathlib import Path

import torch
from matplotlib.patches import Rectangle
from PIL import Image, ImageOps
from transformers import AutoImageProcessor, AutoModelForObjectDetection

import fastgsa as gsa

NAME = "facebook/detr-resnet-50"
SIZE = {"shortest_edge": 320, "longest_edge": 320}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("photo", type=Path)
    parser.add_argument("--method", default="hsic")
    parser.add_argument("--masks", type=int, default=384)
    parser.add_argument("--out", type=Path, default=Path("figures/explain_detector.png"))
    arguments = parser.parse_args()
    processor = AutoImageProcessor.from_pretrained(NAME, size=SIZE)
    model = AutoModelForObjectDetection.from_pretrained(NAME)
    photo = ImageOps.exif_transpose(Image.open(arguments.photo)).convert("RGB")
    inputs = processor(photo, return_tensors="pt").pixel_values

    with torch.no_grad():
        found = processor.post_process_object_detection(model(inputs), 0, [inputs.shape[2:]])[0]
    best = found["scores"].argmax()
    box, label = found["boxes"][best].tolist(), int(found["labels"][best])
    result = gsa.attribute(
        model,
        inputs,
        output=gsa.BoxScore(box, label),
        method=arguments.method,
        n_samples=arguments.masks,
        rng=0,
    )
    print(result)

    figure = result.plot()
    left, top, right, bottom = box
    outline = Rectangle((left, top), right - left, bottom - top, fill=False, color="lime", lw=2)
    figure.axes[0].add_patch(outline)
    figure.axes[0].set_title(model.config.id2label[label])
    arguments.out.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(arguments.out)


if __name__ == "__main__":
    main()
