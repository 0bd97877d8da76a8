from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch import nn

import fastgsa as gsa

BOX = (10, 20, 30, 40)


def test_the_best_product_of_overlap_confidence_and_label_wins():
    boxes = torch.tensor([BOX, (10, 20, 30, 30), (20, 30, 40, 50), (50, 50, 60, 60.0)])
    found = {"boxes": boxes, "scores": torch.tensor([1, 0.8, 1, 1]), "labels": [0, 2, 2, 2]}
    nothing = {"boxes": torch.zeros(0, 4), "scores": torch.zeros(0), "labels": torch.zeros(0)}
    assert gsa.BoxScore(BOX, torch.tensor(2))([found, nothing]).tolist() == pytest.approx([0.4, 0])


@pytest.mark.parametrize(("label", "cosine"), [(1, 0.8), ([0.3, 0.4], 1), ([0.4, 0.3], 0.96)])
def test_class_vectors_agree_by_their_cosine(label, cosine):
    found = {"boxes": [BOX], "scores": [0.5], "class_scores": [[0.3, 0.4]]}
    assert gsa.BoxScore(BOX, label)([found]).item() == pytest.approx(0.5 * cosine)


class Queries(nn.Module):
    """Returns what DETR does: one query, whose box is BOX in an image of 80 x 100."""

    def __init__(self, classes):
        super().__init__()
        self.config = SimpleNamespace(num_labels=classes)

    def forward(self, x):
        boxes = torch.tensor([0.2, 0.375, 0.2, 0.25]).expand(len(x), 1, 4)
        return {"logits": torch.tensor([3, 4, 3.0]).log().expand(len(x), 1, 3), "pred_boxes": boxes}


@pytest.mark.parametrize(
    ("classes", "expected"), [(2, 0.7 * 0.8), (3, 0.8 * 0.8 / np.hypot(0.8, 0.75 * 2**0.5))]
)
def test_hugging_face_detectors_with_and_without_a_background_class(classes, expected):
    options, detector = {"method": "occlusion", "output": gsa.BoxScore(BOX, 1)}, Queries(classes)
    for model in (detector, nn.Sequential(detector), lambda x: detector(x)):
        result = gsa.attribute(model, torch.ones(1, 3, 80, 100), **options)
        np.testing.assert_allclose(result.scores, expected, rtol=1e-5)


@pytest.mark.parametrize("method", ["hsic", "rise"])
def test_a_detector_that_mostly_finds_nothing(method):
    def detector(batch):
        seen = (batch[:, :, 20:40, 10:30].mean((1, 2, 3)) > 0.9).tolist()
        return [{"boxes": [BOX] * n, "scores": [0.9] * n, "labels": [1] * n} for n in seen]

    options = {"method": method, "output": gsa.BoxScore(BOX, 1), "n_samples": 768, "rng": 0}
    result = gsa.attribute(detector, torch.ones(1, 1, 70, 70), **options)
    assert (result.scores == 0).mean() > 0.8
    assert np.isfinite(result.heatmap).all()
    row, column = np.unravel_index(result.heatmap.argmax(), (70, 70))
    assert 20 <= row < 40
    assert 10 <= column < 30


@pytest.mark.parametrize(
    ("box", "label", "message"),
    [
        ((10, 20, 5, 40), 1, "box must be"),
        ((1, 2, 3), 1, "box must be"),
        ((0.1, 0.2, 0.5, 0.9), 1, "not as fractions"),
        ((200, 0, 300, 10), 1, "lies outside"),
        (BOX, "cat", "label must be"),
        (BOX, 2, "label does not fit"),
        (BOX, [0.2, 0.3, 0.5], "label does not fit"),
    ],
)
def test_bad_references_are_refused(box, label, message):
    with pytest.raises((TypeError, ValueError), match=message):
        gsa.attribute(Queries(2), torch.ones(1, 3, 80, 100), output=gsa.BoxScore(box, label))


def test_a_raw_tensor_is_refused_since_its_box_format_is_unknown():
    with pytest.raises(TypeError, match="BoxScore cannot read a Tensor"):
        gsa.BoxScore(BOX, 1)(torch.zeros(1, 5, 85))
