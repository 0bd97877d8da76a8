import numpy as np
import pytest
import quantus
import torch
from torch import nn

import fastgsa as gsa

X = np.random.default_rng(0).uniform(0.5, 1, (3, 3, 28, 28)).astype(np.float32)
LABELS = np.array([0, 1, 0])


class Corners(nn.Module):
    """Class 0 is the top left cell, and class 1 the bottom right."""

    def forward(self, x):
        return torch.stack([x[..., :4, :4], x[..., -4:, -4:]], 1).mean((2, 3, 4))


def score(metric, **arguments):
    explainer = {"explain_func": gsa.quantus_explainer, "device": "cpu"}
    return metric(model=Corners().eval(), x_batch=X, y_batch=LABELS, **explainer, **arguments)


@pytest.mark.parametrize("options", [{}, {"method": "occlusion", "grid": 7}])
def test_inside_a_localisation_metric(options):
    regions = np.zeros((3, 1, 28, 28))
    regions[::2, :, :4, :4] = regions[1, :, -4:, -4:] = 1
    metric = quantus.RelevanceMassAccuracy(disable_warnings=True)
    np.testing.assert_allclose(score(metric, s_batch=regions, explain_func_kwargs=options), 1, 1e-5)


def test_a_robustness_metric_sees_no_noise_from_the_masks():
    metric = quantus.MaxSensitivity(nr_samples=2, lower_bound=1e-4, disable_warnings=True)
    assert max(score(metric, explain_func_kwargs={"method": "rise", "n_samples": 64})) < 1e-3
