"""Fast global sensitivity analysis: what a model, or a data set, depends on."""

from fastgsa._lazy import lazy_names

__version__ = "0.1.0"

__getattr__, __dir__, __all__ = lazy_names(
    __name__,
    {
        "datasets": "datasets",
        "kernels": "kernels",
        "plot": "plot",
        "rankings": "rankings",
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
    },
)
