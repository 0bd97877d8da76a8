"""How faithful the maps are, on ResNet-18. About 40 minutes on two cores; nothing here is timed.

Every method explains the true class's logit, and is scored on its probability.
"""

import tempfile
from functools import cache
from pathlib import Path

import numpy as np
import torch
from torch.fx.experimental.optimization import fuse
from torch.nn.functional import interpolate

import fastgsa as gsa
from benchmarks.harness import Row
from benchmarks.photos import confident_photos, resnet, xplique

BLACK_BOX = ["hsic", "occlusion", "lime", "kernel_shap", "sobol", "rise"]
RISE_MASKS = 1000  # as in its timing; its default of 4,000 would double this file's time
WHITE_BOX = [
    "saliency",
    "gradient_input",
    "integrated_gradients",
    "smoothgrad",
    "vargrad",
    "gradcam++",
]


@cache
def judge() -> torch.nn.Module:
    """ResNet-18 with its BatchNorm folded: the same scores, sooner."""
    return fuse(resnet(18)).to(memory_format=torch.channels_last)


def areas(photos, labels, heatmaps) -> tuple[np.ndarray, np.ndarray]:
    arguments = judge(), photos, heatmaps, labels
    return tuple(m(*arguments, output="probability").auc for m in (gsa.deletion, gsa.insertion))


def describe(deleted: np.ndarray, inserted: np.ndarray) -> str:
    return f"deletion {deleted.mean():.3f}, insertion {inserted.mean():.3f}"


@torch.no_grad()
def xplique_heatmaps(photos, labels, count: int) -> np.ndarray:
    """Xplique's explainer, end to end. Its model runs here, where torch is."""
    with tempfile.TemporaryDirectory() as folder:
        asked, answered, maps = (Path(folder, name) for name in ("a.npy", "b.npz", "c.npy"))
        xplique("masks", count, asked)
        masks = torch.from_numpy(np.load(asked))[:, None]
        scores, checksums = [], []
        for photo, label in zip(photos, labels, strict=True):
            for part in masks.split(8):
                batch = photo * interpolate(part, photo.shape[1:])
                scores += judge()(batch)[:, label].tolist()
                checksums += batch.abs().mean((1, 2, 3)).tolist()
        scores, checksums = np.reshape([scores, checksums], (2, len(photos), count))
        np.savez(answered, photos=photos.permute(0, 2, 3, 1), scores=scores, checksums=checksums)
        xplique("explain", answered, maps)
        return np.load(maps)


def against_xplique():
    photos, labels = confident_photos(24)
    ours = areas(photos, labels, gsa.attribute(resnet(18), photos, labels, n_samples=384, rng=0))
    ours_gap = ours[1] - ours[0]
    yield Row("insertion − deletion, 24 photos, 384 masks", describe(*ours), ours_gap.mean(), "")
    theirs = areas(photos, labels, xplique_heatmaps(photos, labels, 764))
    their_gap = theirs[1] - theirs[0]
    yield Row("the same for Xplique, 764 masks", describe(*theirs), their_gap.mean(), "")
    lead = ours_gap - their_gap
    measured = f"standard error {lead.std(ddof=1) / len(lead) ** 0.5:.3f}"
    yield Row("ours less Xplique's", measured, lead.mean(), "", at_least=0)


def table_rows(methods: list[str]):
    photos, labels = confident_photos(8)
    for method in methods:
        masks = RISE_MASKS if method == "rise" else None
        result = gsa.attribute(resnet(18), photos, labels, method=method, n_samples=masks, rng=0)
        deleted, inserted = areas(photos, labels, result)
        work = f"insertion − deletion, 8 photos, `{method}`"
        yield Row(work, describe(deleted, inserted), (inserted - deleted).mean(), "")


def black_box():
    """The slides' table. Its seconds are in bench_attribution.py."""
    return table_rows(BLACK_BOX)


def white_box():
    return table_rows(WHITE_BOX)


CASES = [against_xplique, black_box, white_box]
