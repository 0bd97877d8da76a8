import numpy as np
import pytest
import timm
import torch
from torch import nn
from zennit.canonizers import SequentialMergeBatchNorm
from zennit.composites import EpsilonPlus

import fastgsa as gsa
from examples.networks import lenet5
from tests.attribution.gradients.networks import IMAGES, twins


def relevance(model, inputs):
    return gsa.attribute(model, inputs, method="lrp").values


def assert_conserved(model, inputs):
    totals = relevance(model, inputs).reshape(len(inputs), -1).sum(1)
    np.testing.assert_allclose(totals, model.eval()(inputs).amax(1).detach(), rtol=1e-3)


@pytest.fixture(autouse=True)
def _seed():
    torch.manual_seed(0)


def test_matches_the_rule_written_out():
    model = nn.Sequential(nn.Linear(5, 7), nn.Tanh(), nn.Linear(7, 3)).double()
    x = torch.randn(5).double()
    scores = model(x)
    shares = scores * (scores == scores.max())
    for layer, inputs in ((model[2], model[:2](x)), (model[0], x)):
        z = layer.weight * inputs  # (j, i)
        shares = (z / z.sum(1, keepdim=True) * shares[:, None]).sum(0)
    np.testing.assert_allclose(relevance(model, x[None])[0], shares.detach())


def test_equals_zennit_on_lenet():
    model, images = lenet5().double(), torch.rand(2, 3, 32, 32).double().requires_grad_()
    norm = nn.BatchNorm2d(6, eps=1e-20).double().eval()
    nn.init.normal_(norm.weight)  # some scales are negative
    model = nn.Sequential(model[0], norm, *model[1:])
    rules = EpsilonPlus(1e-14, 1e-14, zero_params="bias", canonizers=[SequentialMergeBatchNorm()])
    with rules.context(model):
        scores = model(images).amax(1)
        (expected,) = torch.autograd.grad(scores, images, scores)
    np.testing.assert_allclose(relevance(model, images), expected.sum(1), rtol=1e-5, atol=1e-10)


def test_residual_blocks_however_they_are_written():
    tidy, awkward = twins()
    assert_conserved(awkward, IMAGES)
    np.testing.assert_allclose(relevance(awkward, IMAGES), relevance(tidy, IMAGES), rtol=1e-5)


@pytest.mark.parametrize("padding", [nn.Identity(), nn.ZeroPad2d(2)])
def test_units_that_fire_on_a_black_background_lose_nothing(padding):
    images = nn.functional.pad(torch.rand(3, 1, 8, 8), (10,) * 4)
    size = padding(images).shape[-1]
    assert_conserved(nn.Sequential(padding, lenet5(1, size)), images)


def test_arithmetic_in_a_function():
    weights, x = torch.randn(4, 3), torch.randn(5, 4)

    def model(x):
        x = (x - 0.5) / 2
        return 3 * (weights.T @ (1 - x).T).T - (x.relu() @ weights).softmax(1)

    totals = relevance(model, x).sum(1)
    np.testing.assert_allclose(totals, model(x).amax(1), rtol=1e-4)


@pytest.mark.parametrize("outputs", [1, 3])
def test_a_probability_is_shared_out_as_its_logit_is(outputs):
    model, x = nn.Linear(4, outputs), 3 * torch.randn(5, 4)
    logits = model(x).detach()
    score = (logits.softmax(1) if outputs > 1 else logits.sigmoid()).amax(1)
    found = gsa.attribute(model, x, method="lrp", output="probability").values
    expected = relevance(model, x) * (score / logits.amax(1)).numpy()[:, None]
    np.testing.assert_allclose(found, expected, rtol=1e-4)
    with pytest.raises(ValueError, match="log_probability"):
        gsa.attribute(model, x, method="lrp", output="log_probability")


def test_a_timm_resnet_conserves_relevance():
    model = timm.create_model("resnet10t", num_classes=4, zero_init_last=False)
    assert_conserved(model, torch.rand(2, 3, 32, 32))


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (nn.Sequential(nn.Linear(4, 4), nn.LayerNorm(4)), "layer_norm"),
        (nn.Sequential(nn.Linear(4, 4), nn.LogSoftmax(1)), "return logits"),
        (lambda x: x * x.sigmoid(), "applies mul"),
        (lambda x: x.exp(), "does not conserve"),
    ],
)
def test_other_models_are_refused(model, message):
    with pytest.raises(ValueError, match=message):
        relevance(model, torch.randn(3, 4))
