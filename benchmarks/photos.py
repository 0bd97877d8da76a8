"""Pretrained ResNets and labelled photos, for the attribution benchmarks.

The photos are yours to supply: `imagenet/NNN_name.jpg` in the data folder, where NNN is the
ImageNet-1k class, counted from 0.
"""

from functools import cache

import timm
import torch
from PIL import Image

from benchmarks.harness import run_peer
from examples.image_data import data_folder


@cache
def resnet(depth: int) -> torch.nn.Module:
    return timm.create_model(f"hf_hub:timm/resnet{depth}.a1_in1k", pretrained=True).eval()


@cache
def confident_photos(count: int) -> tuple[torch.Tensor, torch.Tensor]:
    """The first photos whose true class gets over 0.5 from ResNet-18, and those classes."""
    model, folder = resnet(18), data_folder() / "imagenet"
    prepare = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
    photos, labels = [], []
    for path in sorted(folder.glob("*.jpg")):
        photo, label = prepare(Image.open(path).convert("RGB")), int(path.name[:3])
        with torch.no_grad():
            if model(photo[None]).softmax(1)[0, label] > 0.5:
                photos.append(photo)
                labels.append(label)
        if len(photos) == count:
            return torch.stack(photos), torch.tensor(labels)
    raise SystemExit(f"{folder} must hold {count} well-classified photos named NNN_name.jpg.")


def xplique(*arguments: object):
    return run_peer("xplique", "3.11", ["xplique==2.0.2"], *arguments)
