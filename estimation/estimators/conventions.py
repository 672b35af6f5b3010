"""scikit-learn's conventions. It takes a second to import, which a map need not wait for."""

import inspect
from functools import cache
from typing import Any, Self

from numpy.typing import ArrayLike

from radiosurvey.acquisition.core.errors import InputError


class Regressor:
    """What scikit-learn asks of a regressor besides `fit` and `predict`."""

    _estimator_type = "regressor"  # In place of the tags, before scikit-learn 1.6.

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the settings by name: the constructor's arguments."""
        return {name: getattr(self, name) for name in self._setting_names()}

    def set_params(self, **settings: Any) -> Self:
        """Change some settings, and return the estimator."""
        known = self._setting_names()
        if unknown := sorted(settings.keys() - known):
            name = getattr(self, "name", type(self).__name__)
            raise InputError(f"{name} takes no {unknown[0]}; it takes {', '.join(known)}.")
        for name, value in settings.items():
            setattr(self, name, value)
        return self

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Return R² of the estimates at positions `X`, against the levels `y`."""
        from sklearn.base import RegressorMixin

        return float(RegressorMixin.score(self, X, y, sample_weight))

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import RegressorTags, Tags, TargetTags

        return Tags("regressor", TargetTags(required=True), regressor_tags=RegressorTags())

    @classmethod
    def _setting_names(cls) -> list[str]:
        return sorted(inspect.signature(cls).parameters)


@cache
def with_scikit_learn(kind: type) -> type:
    """Return a class's subclass that also has scikit-learn's base classes."""
    from sklearn.base import BaseEstimator, RegressorMixin

    def reduce(self: Regressor) -> tuple[Any, ...]:
        return _blank, (kind,), vars(self)  # Pickle could not find the subclass by its name.

    about = {"__module__": kind.__module__, "__doc__": kind.__doc__, "__reduce__": reduce}
    return type(kind.__name__, (kind, RegressorMixin, BaseEstimator), about)


def _blank(kind: type) -> object:
    return object.__new__(with_scikit_learn(kind))
