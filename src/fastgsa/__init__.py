"""Fast global sensitivity analysis: what a model, or a data set, depends on."""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# Names load on first use, so that importing the package costs neither numba nor torch.
_SUBMODULES = ("datasets", "kernels", "plot", "rankings")
_HOMES = {
    "Importance": "_importance",
    "get_num_threads": "_kernels.threads",
    "set_num_threads": "_kernels.threads",
    "mean_dimension": "_variance.mean_dimension",
    "sobol_indices": "_variance.sobol",
    "fit_pca": "_variance.pca",
    "xi_classif": "_dependence.xi",
    "xi_regression": "_dependence.xi",
    "rank_agreement": "_dependence.agreement",
    "score_func": "_dependence.selection",
    "hsic": "_dependence.hsic",
    "hsic_classif": "_dependence.hsic",
    "hsic_regression": "_dependence.hsic",
    "xi_model": "_evaluation.xi_model",
    "xi_model_by": "_evaluation.xi_model",
    "attribute": "_attribution.attribute",
    "hsic_from_masks": "_attribution.methods.hsic",
    "BoxScore": "_attribution.box_score",
    "quantus_explainer": "_attribution.quantus",
    "deletion": "_evaluation.fidelity",
    "insertion": "_evaluation.fidelity",
    "mu_fidelity": "_evaluation.mu_fidelity",
    "degradation": "_evaluation.degradation",
    "partial_dependence": "_evaluation.partial_dependence",
    "ReplicatedModel": "_training.replicated",
    "MeanDimensionTracker": "_training.tracker",
}
__all__ = [*_SUBMODULES, *_HOMES]


def __getattr__(name: str) -> Any:
    if name in _SUBMODULES:
        return import_module(f"{__name__}.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return sorted(__all__)
