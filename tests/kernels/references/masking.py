"""Masked inputs, one row at a time."""

import numpy as np


def _rows(samples, baselines, masks, start, stop):
    for row in range(start, stop):
        n, m = divmod(row, len(masks))
        yield n, m, samples[n], baselines[n % len(baselines)]


def select_groups(samples, baselines, groups, masks, start, stop):
    rows = _rows(samples, baselines, masks, start, stop)
    return np.stack([np.where(masks[m][groups[n % len(groups)]], x, b) for n, m, x, b in rows])


def select_ranks(samples, baselines, ranks, bounds, start, stop):
    masks = np.array([np.isin(np.arange(ranks.max() + 1), range(*run)) for run in bounds])
    return select_groups(samples, baselines, ranks, masks, start, stop)


def blend_groups(samples, baselines, groups, masks, start, stop):
    rows = _rows(samples, baselines, masks, start, stop)
    return np.stack([b + masks[m][groups[n % len(groups)]] * (x - b) for n, m, x, b in rows])


def enlarge(mask, shift, height, width):
    def along(lines, size, offset):
        cells = lines.shape[1]
        at = ((np.arange(size) + 0.5) * cells / size + offset) * cells / (cells + 1) - 0.5
        return np.stack([np.interp(at, np.arange(cells), line) for line in lines])

    return along(along(mask.astype(float), width, shift[1]).T, height, shift[0]).T


def blend_bilinear(samples, baselines, masks, shifts, start, stop):
    size = samples.shape[2:4]
    rows = _rows(samples, baselines, masks, start, stop)
    made = [b + enlarge(masks[m], shifts[m], *size)[..., None] * (x - b) for _, m, x, b in rows]
    return np.stack(made).astype(samples.dtype)
