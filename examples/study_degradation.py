"""Which ranking finds the pixels that a network needs? (Hahn 2022, 4.4.2)

Run as `python -m examples.study_degradation`. The faster the accuracy falls, the better.
"""

from typing import NamedTuple

import matplotlib.pyplot as plt

import fastgsa as gsa
from examples.studies import images, main, percent_wrong, print_table, trained_lenet
from examples.study_agreement import DATA_SETS

BASELINES = ("white", "black", "grey", "random")
REPORTED_COUNT = 100


class Setting(NamedTuple):
    epochs: int
    lrp_images: int
    test_images: int
    counts: range
    images: int = 60_000


QUICK = Setting(epochs=3, lrp_images=10_000, test_images=4_000, counts=range(0, 201, 20))
FULL = Setting(epochs=30, lrp_images=60_000, test_images=10_000, counts=range(201))


def run(setting: Setting) -> dict:
    figure, axes = plt.subplots(2, 4, figsize=(12, 6), sharey=True, layout="constrained")
    for panels, (title, name) in zip(axes, DATA_SETS.items(), strict=True):
        X, y = images(name, "train", setting.images)
        test = images(name, "test", setting.test_images)
        model = trained_lenet(X, y, setting.epochs)
        rankings = {
            "Kuiper": gsa.xi_classif(X, y, measure="kuiper"),
            "LRP": gsa.rankings.lrp(model, X[: setting.lrp_images]),
            "PCA": gsa.rankings.pca(X),
            "spiral": gsa.rankings.spiral(X.shape[1:]),
            "random": gsa.rankings.random(X.shape[1:], rng=0),
        }
        drops = {label: [] for label in rankings}
        for ax, baseline in zip(panels, BASELINES, strict=True):
            for label, ranking in rankings.items():
                curve = gsa.degradation(
                    model, *test, ranking, baseline=baseline, counts=setting.counts, rng=0
                )
                curve.plot(label=label if ax is axes[0, 2] else None, ax=ax)
                drop = curve.accuracy[0] - curve.accuracy[setting.counts.index(REPORTED_COUNT)]
                drops[label].append(f"{100 * drop:.0f}")
            ax.set_title(title)
        print_table(
            f"{title}: points of accuracy lost with {REPORTED_COUNT} pixels replaced, "
            f"from {100 - percent_wrong(model, *test):.1f}%",
            ["Ranking", *BASELINES],
            [(label, *lost) for label, lost in drops.items()],
        )
    return {"study_degradation": figure}


if __name__ == "__main__":
    main(__doc__, run, QUICK, FULL)
