"""Refusing to swap plain features that are clearly correlated, unless the user asks for it."""

import math
from statistics import NormalDist

import numpy as np
import torch
from torch import Tensor

from fastgsa._blackbox.samples import Samples
from fastgsa._kernels.threads import spans

_WEAKEST_CORRELATION = 0.1
_FALSE_ALARM_RATE = 1e-4
_MOST_COLUMNS, _RUN = 1024, 16
_VALUES_READ = 1 << 21


def refuse_correlated(samples: Samples, group_of: np.ndarray) -> None:
    """Look at a fixed subsample, so that the check is cheap and its verdict does not vary."""
    if samples.count < 5 or not group_of.any():
        return
    values, columns = _subsample(samples)
    rows, groups = len(values), torch.tensor(group_of[columns])
    varying = values.any(0)
    tested = ((groups[:, None] != groups) & varying & varying[:, None]).triu_()
    if not (tests := int(tested.sum())):
        return
    r = (values.T @ values).mul_(tested)
    bound = -NormalDist().inv_cdf(_FALSE_ALARM_RATE / (2 * tests))
    suspect = r.abs() > max(_WEAKEST_CORRELATION, math.tanh(bound / math.sqrt(rows - 3)))
    if suspect.any():
        # Skewed or sparse features pass Fisher's bound by meeting in a few rows. Demand many rows.
        squares = values.square()
        suspect &= r.square() > (0.8 * bound) ** 2 * (squares.T @ squares)
    # With few rows no single pair stands out, but all together may. Under independence r² has the
    # mean 1 / (rows − 1), whatever the distributions, and at most that variance.
    excess = float(r.square().sum()) / tests - 1 / (rows - 1)
    widespread = excess > max(_WEAKEST_CORRELATION**2, 10 / math.sqrt((rows - 1) * tests))
    if not (suspect.any() or widespread):
        return
    strongest = divmod(int((r.abs() * (suspect | widespread)).argmax()), len(columns))
    first, second = (_describe(samples, columns[position]) for position in strongest)
    rotation = "basis='pca' to swap uncorrelated components; "
    raise ValueError(
        f"X has correlated features ({first} and {second}: r = {float(r[strongest]):.2f}), so "
        "swapping one alone makes rows unlike the data. Pass "
        f"{'' if samples.holds_ids or samples.coded else rotation}groups= to swap related features "
        "together; independent=True to study the model on shuffled features; or basis='features' "
        "to swap them as they are."
    )


def _subsample(samples: Samples) -> tuple[Tensor, np.ndarray]:
    """(rows, columns) values, each column centred and of length 1 or 0; and which columns."""
    rng = np.random.default_rng(0)
    count = min(samples.count, int(np.clip(_VALUES_READ // samples.features, 256, 8192)))
    rows = np.sort(rng.choice(samples.count, count, replace=False))
    columns = np.arange(samples.features)
    if len(columns) > _MOST_COLUMNS:  # runs, since neighbours are the likeliest to be correlated
        starts = rng.choice(len(columns) // _RUN, _MOST_COLUMNS // _RUN, replace=False) * _RUN
        columns = (np.sort(starts)[:, None] + np.arange(_RUN)).ravel()
    blocks = [
        samples.rows(rows[span]).reshape(-1, samples.features).double()[:, columns].cpu()
        for span in spans(count, max(1, _VALUES_READ // samples.features))
    ]
    values = torch.cat(blocks).nan_to_num_(math.nan, math.nan, math.nan)
    values -= values[0].nan_to_num()  # so that a constant becomes exactly 0
    values = values.sub_(values.nanmean(0)).nan_to_num_()
    return values.div_(values.square().sum(0).sqrt()).nan_to_num_().float(), columns


def _describe(samples: Samples, feature: int) -> str:
    if samples.names:
        return repr(samples.names[feature])
    return f"x[{', '.join(map(str, np.unravel_index(feature, samples.shape)))}]"
