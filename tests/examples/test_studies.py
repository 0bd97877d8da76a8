"""Every study's code, at a tiny size, on made-up images."""

import json
import re
import sys

import numpy as np
import pytest
import torch
from PIL import Image
from torch import nn

from examples import (
    networks,
    studies,
    study_agreement,
    study_degradation,
    study_ishigami,
    study_layers,
    study_replicated,
    study_slides,
    study_training,
)

TINY = {
    study_ishigami: study_ishigami.Setting((20, 40), repeats=2, epochs=1, test_rows=50),
    study_layers: study_layers.Setting(rows=50, repeats=1, epochs=1, images=60, lenet_epochs=1),
    study_training: study_training.Setting(("lenet5",), images=60, epochs=2, every=2),
    study_replicated: study_replicated.Setting(("lenet5",), images=100, epochs=2),
    study_agreement: study_agreement.Setting(epochs=1, lrp_images=8),
    study_degradation: study_degradation.Setting(1, 8, test_images=8, counts=range(0, 101, 100)),
    study_slides: study_slides.Setting(
        "small",
        study_slides.Convergence(1, 16, passes=(50, 100), reference_passes=200, grid=3),
        study_slides.Fidelity(photos=2, size=16, points=2, steps=2),
        study_slides.Detection(boxes=1, size=16, grid=2, passes=32, steps=2, subsets=8),
    ),
}


class Detector(nn.Module):
    """Always finds one box, with more confidence the brighter the image is."""

    def forward(self, images):
        box = torch.tensor([[2.0, 2.0, 12.0, 12.0]])
        return [
            {"boxes": box, "scores": image.mean().sigmoid()[None], "labels": torch.tensor([5])}
            for image in images
        ]


def classifier(name):
    layers = nn.Conv2d(3, 4, 3), nn.ReLU(), nn.AdaptiveAvgPool2d(2), nn.Flatten(), nn.Linear(16, 3)
    return nn.Sequential(*layers).eval()


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("data"), np.random.default_rng(0)
    for name, shape in {
        "mnist": (28, 28),
        "fashion_mnist": (28, 28),
        "cifar10": (32, 32, 3),
    }.items():
        x, y = rng.integers(256, size=(2, 100, *shape), dtype=np.uint8), np.arange(100) % 10
        np.savez(folder / f"{name}.npz", x_train=x[0], x_test=x[1], y_train=y, y_test=y)
    for path in ("imagenet/a.jpg", "imagenet/b.jpg", "coco/c.jpg"):
        (folder / path).parent.mkdir(exist_ok=True)
        Image.fromarray(rng.integers(256, size=(24, 32, 3), dtype=np.uint8)).save(folder / path)
    coco = {
        "images": [{"id": 1, "file_name": "c.jpg", "width": 32, "height": 24}],
        "annotations": [{"image_id": 1, "bbox": [4, 3, 20, 15], "category_id": 5}],
    }
    (folder / "coco" / "instances.json").write_text(json.dumps(coco))
    return folder


@pytest.mark.parametrize("study", TINY, ids=lambda study: study.__name__)
def test_a_study_prints_tables_of_numbers_and_saves_figures(
    study, data, tmp_path, monkeypatch, capsys
):
    monkeypatch.setenv("FASTGSA_DATA", "restored afterwards")
    monkeypatch.setattr(sys, "argv", ["study", "--data", str(data), "--out", str(tmp_path)])
    monkeypatch.setattr(study_slides, "load_classifier", classifier)
    monkeypatch.setattr(study_slides, "load_detector", Detector)
    studies.main(study.__doc__, study.run, TINY[study], study.FULL)
    printed = capsys.readouterr().out
    assert re.search(r"^\| .* \| -?\d", printed, re.MULTILINE)
    assert not re.search(r"\b(nan|inf)\b", printed)
    assert list(tmp_path.glob("study_*.png"))


@pytest.mark.parametrize("name", study_training.FULL.networks)
def test_the_full_settings_name_networks_for_cifar(name):
    with torch.device("meta"):
        assert networks.cifar_network(name)(torch.empty(2, 3, 32, 32)).shape == (2, 10)
