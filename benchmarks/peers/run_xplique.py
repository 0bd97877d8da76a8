"""Xplique's HSIC attribution, run in an environment that has TensorFlow but no torch.

masks COUNT OUT     saves the masks that its explainer will ask about
explain IN OUT      saves its heatmaps, given the photos and the model's answers to those masks
estimator IN        times its estimator on the given masks and scores
"""

import json
import resource
import sys
import time

import numpy as np
import tensorflow as tf
from xplique.attributions import HsicAttributionMethod
from xplique.attributions.global_sensitivity_analysis import BinaryEstimator

GRID = 7


def masks(count, out):
    explainer = HsicAttributionMethod(lambda batch: batch, grid_size=GRID, nb_design=int(count))
    np.save(out, explainer.masks.numpy()[..., 0])
    return {}


def explain(path, out):
    given = dict(np.load(path))
    answers = iter(zip(given["scores"].ravel(), given["checksums"].ravel(), strict=True))

    def recorded_model(batch):
        """The torch model's scores, after checking that it was shown these very images."""
        scores, checksums = np.array([next(answers) for _ in range(len(batch))]).T
        np.testing.assert_allclose(np.abs(batch).mean((1, 2, 3), dtype=float), checksums, rtol=1e-4)
        return scores[:, None].astype(np.float32)

    count, design = given["scores"].shape
    explainer = HsicAttributionMethod(recorded_model, GRID, design, batch_size=32)
    np.save(out, explainer(given["photos"], np.ones((count, 1), np.float32)).numpy()[..., 0])
    return {}


def estimator(path):
    given = np.load(path)
    cells = tf.constant(given["masks"].reshape(-1, GRID, GRID, 1), tf.float32)
    scores, estimate = tf.constant(given["scores"], tf.float32), BinaryEstimator("rbf")
    estimate(cells[:64], scores[:64], 64)  # starts TensorFlow
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    start = time.perf_counter()
    index = estimate(cells, scores, len(scores)).numpy()
    seconds = time.perf_counter() - start
    megabytes = (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) * 1024 / 1e6
    return {"seconds": seconds, "megabytes": megabytes, "index": index.ravel().tolist()}


if __name__ == "__main__":
    command = {"masks": masks, "explain": explain, "estimator": estimator}[sys.argv[1]]
    print(json.dumps(command(*sys.argv[2:])))
