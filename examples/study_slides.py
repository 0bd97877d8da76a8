"""HSIC attribution beside its rivals (Novello, Fel and Vigouroux 2022, the slides).

Run as `python -m examples.study_slides`. The data folder must hold photos as `imagenet/*.jpg`, and
`coco/instances.json` (COCO's annotation format) beside its photos. Needs timm and transformers.
"""

import json
import time
from functools import partial
from typing import NamedTuple

import matplotlib.pyplot as plt
import numpy as np
import timm
import torch
from PIL import Image

import fastgsa as gsa
from examples.image_data import data_folder
from examples.studies import DEVICE, main, print_table

GRADIENT_METHODS = (
    *("saliency", "gradient_input", "integrated_gradients", "smoothgrad", "gradcam++", "vargrad"),
    *("gradcam", "guided_backprop", "deconvnet", "lrp"),  # these four have no row in the slides
)
AVERAGED = ("integrated_gradients", "smoothgrad", "vargrad")
SMALLEST_BOX = 0.05  # of its photo


class Convergence(NamedTuple):
    photos: int
    size: int
    passes: tuple[int, ...]
    reference_passes: int
    grid: int = 7


class Fidelity(NamedTuple):
    photos: int
    size: int
    points: int  # of the methods that average gradients
    steps: int


class Detection(NamedTuple):
    boxes: int
    size: int
    grid: int
    passes: int
    steps: int
    subsets: int


class Setting(NamedTuple):
    classifier: str
    convergence: Convergence
    fidelity: Fidelity
    detection: Detection


QUICK = Setting(
    "resnet18.a1_in1k",
    Convergence(photos=2, size=96, passes=(200, 400, 800), reference_passes=2_000),
    Fidelity(photos=4, size=224, points=16, steps=16),
    Detection(boxes=2, size=192, grid=5, passes=128, steps=10, subsets=30),
)
FULL = Setting(
    "resnet50.a1_in1k",
    Convergence(100, 224, passes=(200, 400, 800, 1_600, 3_200, 6_400), reference_passes=25_600),
    Fidelity(photos=1_000, size=224, points=50, steps=50),
    Detection(boxes=2, size=640, grid=7, passes=5_000, steps=50, subsets=200),
)


def load_classifier(name: str) -> torch.nn.Module:
    return timm.create_model(name, pretrained=True).to(DEVICE).eval()


def load_detector() -> torch.nn.Module:
    from transformers import AutoModelForObjectDetection

    return AutoModelForObjectDetection.from_pretrained("facebook/detr-resnet-50").to(DEVICE).eval()


def load_photos(paths, size: int, crop: str = "center") -> torch.Tensor:
    """Square and normalised. With crop="squash" nothing is cut off."""
    prepare = timm.data.create_transform(size, crop_pct=1.0, crop_mode=crop)
    return torch.stack([prepare(Image.open(path).convert("RGB")) for path in paths]).to(DEVICE)


def imagenet_photos(count: int, size: int) -> torch.Tensor:
    folder = data_folder() / "imagenet"
    if not (paths := sorted(folder.glob("*.jpg"))):
        raise SystemExit(f"Put some photos into {folder}, or pass --data.")
    return load_photos(paths[:count], size)


def coco_boxes(size: int):
    """For each photo with a large enough object: the photo, and the score of that box."""
    folder = data_folder() / "coco"
    coco = json.loads((folder / "instances.json").read_bytes())
    for image in sorted(coco["images"], key=lambda image: image["file_name"]):
        extent = image["width"], image["height"]
        for annotation in (a for a in coco["annotations"] if a["image_id"] == image["id"]):
            corner, sides = np.reshape(annotation["bbox"], (2, 2)) / extent
            if sides.prod() >= SMALLEST_BOX:
                box = size * np.r_[corner, corner + sides]
                score = gsa.BoxScore(box, annotation["category_id"])
                yield load_photos([folder / image["file_name"]], size, "squash"), score
                break


def convergence(model, setting: Convergence):
    """How well each method's map agrees with its own at many more passes, and another seed."""
    photos = imagenet_photos(setting.photos, setting.size)

    def cells(method, passes, seed):
        result = gsa.attribute(
            model, photos, method=method, grid=setting.grid, n_samples=passes, rng=seed
        )
        maps = result.values if method == "rise" else result.magnitude  # as published
        return len(result.masks), maps

    figure, ax = plt.subplots(figsize=(5, 3.4), layout="constrained")
    rows = []
    for method in ("hsic", "sobol", "rise"):
        _, reference = cells(method, setting.reference_passes, seed=0)
        curve = []
        for budget in setting.passes:
            passes, maps = cells(method, budget, seed=budget)
            found = [each.spearman for each in map(gsa.rank_agreement, maps, reference)]
            curve.append((passes, np.mean(found)))
        ax.semilogx(*zip(*curve, strict=True), "o-", label=method)
        rows.append((method, *(f"{spearman:.2f} ({passes})" for passes, spearman in curve)))
    header = ["Method", *(f"At most {budget} passes" for budget in setting.passes)]
    print_table("Spearman's correlation with the converged map (passes used)", header, rows)
    ax.set_xticks(setting.passes, setting.passes)
    ax.set_xticks([], minor=True)
    ax.set(xlabel="forward passes", ylabel="Spearman with the converged map")
    ax.legend(frameon=False)
    return figure


def areas(model, photos, maps, **options) -> list[float]:
    return [
        metric(model, photos, maps, **options).auc.mean()
        for metric in (gsa.deletion, gsa.insertion)
    ]


def gradient_rows(model, setting: Fidelity) -> None:
    photos = imagenet_photos(setting.photos, setting.size)
    with torch.no_grad():
        top = torch.cat([model(batch).argmax(1) for batch in photos.split(8)])
    judge = partial(areas, model, photos, target=top, steps=setting.steps, output="probability")
    rows = []
    for method in GRADIENT_METHODS:
        points, start = setting.points if method in AVERAGED else None, time.perf_counter()
        result = gsa.attribute(model, photos, top, method=method, n_samples=points, rng=0)
        seconds = (time.perf_counter() - start) / len(photos)
        rows.append((method, *judge(result), seconds))
    rows.append(("a random order", *judge(torch.rand(len(photos), *photos.shape[2:])), ""))
    print_table("Gradient methods", ["Method", "Deletion", "Insertion", "Seconds a photo"], rows)


def detection(model, setting: Detection):
    methods = {"D-RISE": "rise", "KernelSHAP": "kernel_shap", "HSIC": "hsic"}
    size = (8, 2.5 * setting.boxes)
    figure, axes = plt.subplots(setting.boxes, 3, figsize=size, layout="constrained", squeeze=False)
    scores = {name: [] for name in methods}
    masks = {"grid": setting.grid, "n_samples": setting.passes, "rng": 0}
    for panels, (photo, box) in zip(axes, coco_boxes(setting.size), strict=False):
        for ax, (name, method) in zip(panels, methods.items(), strict=True):
            result = gsa.attribute(model, photo, method=method, output=box, **masks)
            mu = gsa.mu_fidelity(model, photo, result, output=box, n_samples=setting.subsets, rng=0)
            curves = areas(model, photo, result, output=box, steps=setting.steps)
            scores[name].append([*curves, mu.values.mean()])
            result.plot(ax=ax)
            corner, opposite = box.box.reshape(2, 2)
            ax.add_patch(plt.Rectangle(corner, *opposite - corner, fill=False, ec="lime"))
            ax.set_title(name)
    rows = [(name, *np.mean(found, axis=0)) for name, found in scores.items()]
    print_table("DETR's boxes", ["Method", "Deletion", "Insertion", "μFidelity"], rows)
    return figure


def run(setting: Setting) -> dict:
    model = load_classifier(setting.classifier)
    figures = {"study_convergence": convergence(model, setting.convergence)}
    gradient_rows(model, setting.fidelity)
    return figures | {"study_detection": detection(load_detector(), setting.detection)}


if __name__ == "__main__":
    main(__doc__, run, QUICK, FULL)
