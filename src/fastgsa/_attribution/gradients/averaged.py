"""The methods that average gradients over many points near one sample."""

import torch
from torch import Tensor

from fastgsa._attribution.gradients.scorer import Scorer

NOISE = 0.15  # the standard deviation, as a share of the sample's range


def integrated_gradients(
    scorer: Scorer, x: Tensor, baseline: Tensor, points: int, batch_size: int
) -> Tensor:
    """(x − baseline) times the mean gradient between them, by Gauss-Legendre quadrature."""
    method = scorer.captum("IntegratedGradients", "integrated_gradients")
    # Detached, or the result would keep every step's gradient alive.
    return method.attribute(x.detach(), baseline, n_steps=points, internal_batch_size=batch_size)


def noisy_moments(
    scorer: Scorer, x: Tensor, seed: int, points: int, batch_size: int
) -> tuple[Tensor, Tensor]:
    """The mean and the variance (ddof 0) of the gradient under Gaussian noise.

    Captum's NoiseTunnel would draw from torch's global generator, and its variance is a difference
    of float32 squares, so only the gradients are Captum's.
    """
    saliency = scorer.captum("Saliency", "smoothgrad or vargrad")
    x = x.detach()
    flat = x.reshape(len(x), -1)
    scales = NOISE * (flat.amax(1) - flat.amin(1))
    scales = scales.where(scales > 0, NOISE).view(-1, *[1] * (x.ndim - 1))
    generator = torch.Generator(x.device).manual_seed(seed)
    total, squares = torch.zeros((2, *x.shape), dtype=torch.float64, device=x.device)
    step = max(batch_size // len(x), 1)
    for done in range(0, points, step):
        noise = x.new_empty((min(step, points - done), 1, *x.shape[1:]))  # shared by the samples
        for point in noise:  # one at a time, so that the batch size changes no draw
            point.normal_(generator=generator)
        noisy = torch.addcmul(x, noise, scales).flatten(0, 1).requires_grad_()
        gradients = saliency.attribute(noisy, abs=False).reshape(-1, *x.shape)
        if not done:
            reference = gradients[0].double()
        offsets = gradients - reference
        total += offsets.sum(0)
        squares += offsets.square_().sum(0)
    mean = total / points
    return reference + mean, (squares / points - mean.square()).clamp_min(0)
