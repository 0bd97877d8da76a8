"""Runs of equal values, from torch's own scans and reductions."""

import torch
from torch import Tensor

BACKEND = "torch"


def merge_runs(ordered: Tensor, weights: Tensor | None) -> tuple[Tensor, ...]:
    columns, entries = ordered.shape
    weights = torch.ones_like(ordered, dtype=torch.int64) if weights is None else weights
    up_to = weights.flatten().cumsum(0)  # one long scan is far faster than one for each column
    is_last = torch.ones_like(ordered, dtype=torch.bool)
    is_last[:, :-1] = ordered[:, 1:] != ordered[:, :-1]
    lasts = is_last.flatten().nonzero().flatten()
    counts = up_to[lasts].diff(prepend=up_to.new_zeros(1))
    occupied = counts.nonzero().flatten()
    lasts, counts = lasts[occupied], counts[occupied]
    values = ordered.flatten()[lasts]
    bounds = torch.searchsorted(lasts, torch.arange(columns + 1, device=lasts.device) * entries)

    rows = weights.sum(1)
    halfway = rows.cumsum(0) - rows + rows // 2
    median = ordered.flatten()[torch.searchsorted(up_to, halfway, right=True)]
    commonest = up_to.new_zeros(len(up_to)).scatter_(0, lasts, counts).view_as(ordered).amax(1)
    extent = values[bounds[1:] - 1] - values[bounds[:-1]]
    unit = extent.clamp(min=1e-300)  # in which no square overflows
    scaled = ((ordered - median[:, None]) / unit[:, None]).masked_fill_(weights == 0, 0)
    total, squares = (weights * scaled).sum(1), (weights * scaled * scaled).sum(1)
    deviation = unit * ((squares - total * total / rows) / (rows - 1)).sqrt()
    summary = bounds.diff().double(), commonest.double(), median, extent, deviation
    return values, counts, bounds, torch.stack(summary)
