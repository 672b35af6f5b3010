"""The table of estimators. Each class declares its own name and traits; see `MapEstimator`."""

from typing import Any

from radiosurvey.acquisition.core.errors import InputError
from radiosurvey.estimation.estimators.auto import Auto
from radiosurvey.estimation.estimators.base import MapEstimator
from radiosurvey.estimation.estimators.completion import NuclearNorm
from radiosurvey.estimation.estimators.conventions import with_scikit_learn
from radiosurvey.estimation.estimators.kernel_ridge import KernelRidge
from radiosurvey.estimation.estimators.kriging import Kriging
from radiosurvey.estimation.estimators.multikernel import MultiKernel
from radiosurvey.estimation.estimators.neighbours import KNearest
from radiosurvey.estimation.estimators.networks.autoencoder import Autoencoder
from radiosurvey.estimation.estimators.networks.base import NetworkEstimator, require_torch
from radiosurvey.estimation.estimators.networks.cnns import Cnn1, Cnn2, Cnn3, Cnn4, Frade
from radiosurvey.estimation.estimators.networks.hybrid import Hybrid

_TABLE: tuple[type[MapEstimator], ...] = (
    Auto,
    KNearest,
    Kriging,
    KernelRidge,
    MultiKernel,
    NuclearNorm,
    Cnn1,
    Cnn2,
    Cnn3,
    Cnn4,
    Frade,
    Autoencoder,
    Hybrid,
)
ESTIMATORS = {kind.name: kind for kind in _TABLE}
NETWORKS = {kind.name: kind for kind in _TABLE if issubclass(kind, NetworkEstimator)}
DEFAULT = Auto.name


def estimator(name: str = DEFAULT, **settings: Any) -> Any:
    """Make a new, unfitted estimator, which follows scikit-learn's conventions.

    Parameters
    ----------
    name : str
        "auto", "knn", "kriging", "krr", "multikernel" or "nuclear"; or one of the networks, which
        need PyTorch: "hybrid", "cnn1" to "cnn4", "frade" or "autoencoder".
    **settings
        The arguments of its class, such as `k=5` for "knn" or `model=FILE` for a network.

    Returns
    -------
    MapEstimator
        Call `fit(positions, value_db)`, and then `predict(points)`.
    """
    return with_scikit_learn(estimator_class(name))().set_params(**settings)


def estimator_class(name: str) -> type[MapEstimator]:
    """Look up an estimator's class, and refuse one that cannot run here."""
    if (name := name.lower()) not in ESTIMATORS:
        raise InputError(f"There is no estimator {name!r}; choose from {', '.join(ESTIMATORS)}.")
    if name in NETWORKS:
        require_torch(name)
    return ESTIMATORS[name]


def network_class(name: str) -> type[NetworkEstimator]:
    """Look up the class of an estimator that can be trained."""
    if name not in NETWORKS:
        raise InputError(f"There is no network {name!r}; choose from {', '.join(NETWORKS)}.")
    return NETWORKS[name]
