"""A model's scores for masked samples: what every method and fidelity metric asks for."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from fastgsa._attribution.baselines import Baseline
from fastgsa._attribution.designs import Design
from fastgsa._attribution.layout import image_axes
from fastgsa._blackbox.batching import move
from fastgsa._blackbox.runner import Runner
from fastgsa._blackbox.samples import Samples
from fastgsa._kernels.arrays import to_numpy
from fastgsa._kernels.masking import blend_bilinear, blend_groups, select_groups
from fastgsa._kernels.threads import spans

_CHUNK_VALUES = 1_000_000


def chunks(samples: Samples, masks: int, runner: Runner) -> list[slice]:
    """Samples to load at once: enough to fill a batch, and otherwise a few megabytes."""
    fit = _CHUNK_VALUES // max(samples.features, masks)
    return spans(samples.count, max(fit, -(-runner.batch_size // masks)))


class MaskedChunk:
    """A few samples with their baselines and groups, on the model's device and in its layout.

    Args:
        rows: Which samples.
        index: int32 (1 or rows, ...), each value's group. It broadcasts to the samples.
        design: The masks, over those groups.
        targets: (N,) int64, the output to read for every sample.
    """

    def __init__(
        self,
        runner: Runner,
        samples: Samples,
        baseline: Baseline,
        rows: slice,
        index: np.ndarray,
        design: Design,
        targets: np.ndarray,
    ) -> None:
        self._device, self._design = runner.device, design
        self._sources, self._targets = np.arange(rows.start, rows.stop), targets
        self._blends = design.masks.dtype != bool or design.shifts is not None
        self._dtype = _dtype_for_model(runner, samples, whole=baseline.whole and not self._blends)
        inputs = samples.rows(rows, self._device).to(self._dtype)
        baselines = baseline(inputs, self._sources)
        if self._blends and not inputs.isfinite().all():
            raise ValueError(
                "inputs holds NaN or infinity, which this method cannot blend with a baseline. "
                "Fill those values in, or use method='hsic'."
            )
        work = self._dtype
        if work != torch.float64 and (self._blends or work.is_floating_point):
            work = torch.float32
        # Build batches in the layout that the model wants, to save it a copy.
        channels_first = image_axes(samples.shape) == (1, 2)
        channels_first &= design.plane is None or design.plane.inner == 1
        self._channels_last = runner.choose_layout() and channels_first
        self._inputs = self._laid_out(inputs.to(work), samples.shape)
        self._baselines = self._laid_out(baselines.to(work), samples.shape)
        self._groups = self._laid_out(self._on_device(index), samples.shape).flatten(1)

    def active_groups(self) -> np.ndarray:
        """(rows, d) bool: the groups in which a sample differs from its baseline."""
        differs = (self._inputs != self._baselines).flatten(1).float()
        counts = differs.new_zeros((len(differs), self._design.masks.shape[1]))
        return to_numpy(counts.scatter_add_(1, self._groups.long().expand_as(differs), differs) > 0)

    def scores(
        self,
        runner: Runner,
        advance: Callable[[int], object] | None = None,
        subset: np.ndarray | None = None,
    ) -> np.ndarray:
        """(rows, masks) float64, under all of the design's masks or a `subset` of them."""
        design = self._design if subset is None else self._design.take(subset)
        make = self._maker(design)

        def build(span: slice) -> Tensor:
            batch = make(span).view(-1, *self._inputs.shape[1:])
            if batch.dtype != self._dtype:
                batch = (batch if self._dtype.is_floating_point else batch.round()).to(self._dtype)
            return batch.movedim(-1, 1) if self._channels_last else batch

        sources = np.repeat(self._sources, len(design.masks))
        columns = self._on_device(self._targets[sources])
        scores = runner.evaluate(
            len(sources), build, columns=columns, sources=sources, advance=advance
        )
        return to_numpy(scores).reshape(len(self._sources), -1)

    def _maker(self, design: Design) -> Callable[[slice], Tensor]:
        masks = self._on_device(design.masks)
        if design.plane is None or design.shifts is None:
            kernel = blend_groups if self._blends else select_groups
            flat = self._inputs.flatten(1), self._baselines.flatten(1), self._groups, masks
            return lambda span: kernel(*flat, span.start, span.stop)
        height, width, rows, columns, inner = design.plane
        if self._channels_last:
            inner = self._inputs.shape[-1]
        inputs, baselines = [
            part.view(len(part), -1, height, width, inner)
            for part in (self._inputs, self._baselines)
        ]
        coarse = masks.view(-1, rows, columns), self._on_device(design.shifts)
        return lambda span: blend_bilinear(inputs, baselines, *coarse, span.start, span.stop)

    def _laid_out(self, tensor: Tensor, shape: tuple[int, ...]) -> Tensor:
        tensor = tensor.expand(len(tensor), *shape)
        return (tensor.movedim(1, -1) if self._channels_last else tensor).contiguous()

    def _on_device(self, array: np.ndarray) -> Tensor:
        return move(torch.from_numpy(np.ascontiguousarray(array)), self._device)


def _dtype_for_model(runner: Runner, samples: Samples, whole: bool) -> torch.dtype:
    """A function gets the data's own type where that can hold the result. Bytes are rounded."""
    own = samples.first.dtype
    if runner.takes_integers:
        return own
    if runner.module is not None:
        return torch.float64 if runner.dtype == torch.float64 else torch.float32
    return own if whole or own == torch.uint8 else runner.dtype
