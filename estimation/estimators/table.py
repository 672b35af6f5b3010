"""Estimators by name."""

from typing import Any

from radiosurvey.acquisition.core.errors import InputError
from radiosurvey.estimation.estimators.auto import Auto
from radiosurvey.estimation.estimators.completion import NuclearNorm
from radiosurvey.estimation.estimators.kernel_ridge import KernelRidge
from radiosurvey.estimation.estimators.kriging import Kriging
from radiosurvey.estimation.estimators.multikernel import MultiKernel
from radiosurvey.estimation.estimators.neighbours import KNearest
from radiosurvey.estimation.estimators.networks import NETWORKS, require_torch

DEFAULT = "auto"
CLASSICAL = {
    "auto": Auto,
    "knn": KNearest,
    "kriging": Kriging,
    "krr": KernelRidge,
    "multikernel": MultiKernel,
    "nuclear": NuclearNorm,
}


def estimator(name: str = DEFAULT, **settings: Any) -> Any:
    """A new, unfitted estimator that follows scikit-learn."""
    if name in CLASSICAL:
        kind: Any = CLASSICAL[name]
    elif name in NETWORKS:
        require_torch(name)
        from radiosurvey.estimation.estimators.networks import grid_estimator, hybrid

        kind = hybrid.Hybrid if name == "hybrid" else getattr(grid_estimator, name.capitalize())
    else:
        names = ", ".join([*CLASSICAL, *NETWORKS])
        raise InputError(f"There is no estimator {name!r}; choose from {names}.")
    if unknown := sorted(settings.keys() - kind().get_params()):
        raise InputError(
            f"{name} takes no {unknown[0]}; it takes {', '.join(kind().get_params())}."
        )
    return kind(**settings)


def on_grid(model: Any, spacing_m: float) -> Any:
    """Tell the grid's spacing to an estimator that works on a grid."""
    return model.set_params(spacing_m=spacing_m) if hasattr(model, "spacing_m") else model
