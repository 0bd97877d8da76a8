"""Do the five Xi measures, LRP and PCA rank pixels alike? (Hahn 2022, 4.4.1)

Run as `python -m examples.study_agreement`. Published: Spearman's correlation is above 0.8 among
the five, on MNIST and on Fashion-MNIST.
"""

from itertools import combinations
from typing import NamedTuple

import matplotlib.pyplot as plt

import fastgsa as gsa
from examples.studies import images, main, print_table, trained_lenet

DATA_SETS = {"MNIST": "mnist", "Fashion-MNIST": "fashion_mnist"}
MEASURES = ("l1", "l2", "kuiper", "kl", "hellinger")


class Setting(NamedTuple):
    epochs: int
    lrp_images: int
    images: int = 60_000


QUICK = Setting(epochs=2, lrp_images=4_000)
FULL = Setting(epochs=30, lrp_images=60_000)


def run(setting: Setting) -> dict:
    figure, axes = plt.subplots(1, 2, figsize=(11, 4.8), layout="constrained")
    for ax, (title, name) in zip(axes, DATA_SETS.items(), strict=True):
        X, y = images(name, "train", setting.images)
        model = trained_lenet(X, y, setting.epochs)
        rankings = {measure: gsa.xi_classif(X, y, measure=measure) for measure in MEASURES}
        rankings["LRP"] = gsa.rankings.lrp(model, X[: setting.lrp_images])
        rankings["LRP z"] = gsa.rankings.lrp(model, X[: setting.lrp_images], rule="z")
        rankings["PCA"] = gsa.rankings.pca(X)
        groups = {"among the five": list(combinations(MEASURES, 2))}
        for other in ("LRP", "LRP z", "PCA"):
            groups[f"{other} with the five"] = [(other, measure) for measure in MEASURES]
        rows = []
        for group, pairs in groups.items():
            found = [gsa.rank_agreement(rankings[a], rankings[b]) for a, b in pairs]
            both = [each.spearman for each in found], [each.savage for each in found]
            rows.append((group, *(f"{min(values):.2f} to {max(values):.2f}" for values in both)))
        print_table(title, ["Agreement", "Spearman", "Savage"], rows)
        for rule in ("LRP", "LRP z"):
            noise = (rankings[rule].stderr ** 2).mean() / rankings[rule].values.var()
            print(f"{rule}: sampling noise is {noise:.0%} of the map's variance")
        gsa.plot.agreement(rankings, ax=ax)
        ax.set_title(title)
    return {"study_agreement": figure}


if __name__ == "__main__":
    main(__doc__, run, QUICK, FULL)
