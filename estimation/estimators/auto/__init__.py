"""The default estimator: a Gaussian process that expects dropouts. docs/estimators.md has more."""

from dataclasses import replace
from functools import partial
from typing import Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial import KDTree

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.core.errors import InputError
from radiosurvey.estimation.estimators.auto import covariance, few, noise, prior
from radiosurvey.estimation.estimators.auto.covariance import Places
from radiosurvey.estimation.estimators.auto.many import Tiled
from radiosurvey.estimation.estimators.auto.misplacement import Misplacement
from radiosurvey.estimation.estimators.auto.noise import Mixture, Readings
from radiosurvey.estimation.estimators.auto.sharp import SharpFeatures
from radiosurvey.estimation.estimators.base import MapEstimator, Uses, one_thread
from radiosurvey.estimation.estimators.heights import Layer, as_positions
from radiosurvey.processing.quality.dips import judge_dips

_TOGETHER, _TOGETHER_Z = 0.4, 2.5


class Auto(MapEstimator):
    """A Gaussian process that adapts its trend, correlation and noise to the readings.

    It needs no settings, and is the default estimator.

    Parameters
    ----------
    target : "field" or "reading"
        What to estimate: the field, free of the instrument's dropouts and noise, or the reading
        that the instrument would store.
    transmitter_xyz_m : (x, y, z), optional
        Adds path loss from there to the trend. With positions (N, 3) it is in their frame and
        datum. With positions (N, 2), z is its height above the readings.
    dropouts : bool
        Whether dips are discounted if the readings show them to be faults of the instrument. False
        says that all are real.
    """

    name = "auto"
    uses = Uses(
        every_reading=True,
        errors=True,
        accuracy=True,
        limits=True,
        transmitter=True,
        dropouts=True,
        heights=True,
        flights=True,
    )

    def __init__(
        self,
        target: Literal["field", "reading"] = "field",
        transmitter_xyz_m: tuple[float, float, float] | None = None,
        dropouts: bool = True,
    ) -> None:
        self.target, self.transmitter_xyz_m, self.dropouts = target, transmitter_xyz_m, dropouts

    def fit(
        self,
        xy: ArrayLike,
        value_db: ArrayLike,
        std_error_db: ArrayLike | None = None,
        below: ArrayLike | None = None,
        accuracy_m: ArrayLike | None = None,
        flight: ArrayLike | None = None,
    ) -> Self:
        """Fit the estimator to readings, and to any upper limits among them.

        Parameters
        ----------
        xy : array, (N, 2) or (N, 3)
            Positions in metres. Heights may be any, or all NaN.
        value_db : array, (N,)
            Levels in dB, of any reference.
        std_error_db : float or array (N,), optional
            Each reading's own standard error. Scatter beyond it is then fine detail of the field,
            and widens its uncertainty. Without it, all scatter counts as the instrument's noise.
        below : array of bool, (N,), optional
            Marks the values that are upper limits: the level there was lower.
        accuracy_m : float or array (N,), optional
            The horizontal RMS error of each position. A reading that is placed worse than the
            others counts for less where the field is steep, and the uncertainty widens there.
        flight : array, (N,), optional
            Each reading's flight, as a number or a name. An offset is fitted for each flight.
            `offsets_db_` and `offset_errors_db_` hold them and their standard errors, in the order
            of the sorted labels, `flights_`. Their mean over the readings is 0.

        Returns
        -------
        self
        """
        if self.target not in ("field", "reading"):
            raise InputError(f'target must be "field" or "reading", not {self.target!r}.')
        shape = np.shape(value_db)
        error_db = np.zeros(shape) if std_error_db is None else np.asarray(std_error_db, float)
        self._below = np.zeros(shape, bool) if below is None else np.asarray(below, bool)
        if error_db.shape not in ((), shape) or self._below.shape != shape:
            raise InputError("std_error_db and below need one entry for each reading.")
        self._variance = np.where(self._below, 0, error_db**2)
        if not np.isfinite(self._variance).all() or (self._below.all() and self._below.size):
            raise InputError("Some values must be readings, and each needs a finite std_error_db.")
        self._accuracy_m = None if accuracy_m is None else np.asarray(accuracy_m, float)
        if (given := self._accuracy_m) is not None and not (
            given.shape in ((), shape) and np.isfinite(given).all() and (given >= 0).all()
        ):
            raise InputError(
                "accuracy_m needs one length for each reading, finite and not negative."
            )
        self._errors_known = std_error_db is not None
        self._transmitter = self._relative_transmitter(as_positions(xy))
        labels = np.zeros(shape, int) if flight is None else np.asarray(flight)
        if labels.shape != shape:
            raise InputError("flight needs one label for each reading.")
        self.flights_, index = np.unique(labels, return_inverse=True)
        self.offsets_db_, self.offset_errors_db_ = np.zeros((2, len(self.flights_)))
        super().fit(xy, value_db)
        if len(self.flights_) > 1:
            some = np.random.default_rng(0).permutation(len(index))[:1200]
            at, member = np.asarray(xy)[some], np.eye(len(self.flights_))[index[some]]
            matrix = self.covariance(at, at) + self.noise_variance_ * np.eye(len(some))
            solved = np.linalg.solve(matrix + 2500, member)
            spread = np.linalg.inv(member.T @ solved + np.eye(member.shape[1]) / 9)
            centring = np.eye(member.shape[1]) - np.bincount(index) / len(index)
            centred_db = np.asarray(value_db)[some] - self.mean_db_
            self.offsets_db_ = centring @ spread @ solved.T @ centred_db
            self.offset_errors_db_ = np.sqrt(np.diag(centring @ spread @ centring.T))
            super().fit(xy, value_db - self.offsets_db_[index])
        return self

    def covariance(self, first: ArrayLike, second: ArrayLike) -> Array:
        """Return the field's fitted prior covariance in dB², (len(first), len(second)).

        Positions are as for `predict`. The trend is left out.
        """
        row = self._model.settings[None, self._model.shares.argmax()]
        a, b = (self._places(self._placed(positions)) for positions in (first, second))
        return (covariance.covariance(row, a, b) - covariance._trend(row, a, b))[0]  # type: ignore[no-any-return]

    @property
    def noise_variance_(self) -> float:
        """The variance of one reading about the field, in dB²."""
        scatter = self._model.shares @ Mixture.of(self._model.settings).total_variance[:, 0]
        return float(scatter + np.median(self._variance))

    @property
    def prior_std_db_(self) -> float:
        """The standard deviation that `predict` gives far from any reading, but for the trend's."""
        settings = self._model.settings
        field = np.exp(2 * settings[:, covariance.AMPLITUDE]).sum(axis=1)
        if self.target == "reading":
            return float(np.sqrt(self._model.shares @ field + self.noise_variance_))
        detail = Mixture.of(settings).variance[:, 0, 0] * self._errors_known
        return float(np.sqrt(self._model.shares @ (field + detail)))

    @property
    def dropout_share_(self) -> float:
        """The share of the readings that are discounted as dropouts. 0 if the dips are real."""
        return self._low_share if self._discounts else 0.0

    @property
    def _low_share(self) -> float:
        return float(self._model.shares @ (1 - Mixture.of(self._model.settings).share[:, 0, 0]))

    def _fit(self, xy: Array, value_db: Array) -> None:
        xy = _with_z(xy)
        self._centre = xy.mean(axis=0)
        self._level_db = float(self._free_space_db(xy).mean())
        places = self._places(xy)
        measured, real, self._discounts = ~self._below, np.zeros(len(xy), bool), False
        if dips := judge_dips(xy[measured, :2], value_db[measured]) if self.dropouts else None:
            real[measured], self._discounts = dips.recurring, dips.are_dropouts
        known = real if real.any() else None
        readings = Readings(value_db - places.free_space_db, self._variance, self._below, known)
        # Few readings cannot show what their dips are. One-sided noise still predicts further
        # readings better, and discounts nothing in doing so.
        undecided = self.dropouts and self.target == "reading" and len(xy) <= few.MAX_READINGS
        settings, log_shares = prior.candidates(value_db.std(), np.ptp(xy, axis=0).max())

        def solved(allowed: Array) -> few.Averaged | Tiled:
            if len(xy) <= few.MAX_READINGS:
                return few.average(settings[allowed], log_shares[allowed], places, readings)
            return Tiled(settings[allowed], places, readings)

        clean = settings[:, noise.ODDS].max(axis=1) <= noise.NEVER
        with one_thread():
            self._model = solved(allowed := clean | self._discounts | undecided)
            # Dropouts are isolated. Low readings that lie together are a shadow with sharp edges.
            if self._low_share and _lie_together(xy, readings.value_db - self._model.field_db):
                self._model = solved(allowed := clean)
            self._misplacement = None
            if self._accuracy_m is not None:
                self._misplacement = Misplacement(xy, np.broadcast_to(self._accuracy_m, len(xy)))
                own = partial(Auto._estimate, self, with_std=False)  # Without any correction.
                extra = self._misplacement.extra_variance(own)
                if extra.any():
                    readings = replace(readings, variance=readings.variance + extra)
                    self._model = solved(allowed)
        faults, error_db = dips if self._low_share else None, np.sqrt(readings.variance[measured])
        self._sharp = SharpFeatures(xy[measured], value_db[measured], error_db, faults)

    def _predict(self, xy: Array, with_std: bool) -> tuple[Array, Array]:
        xy, mixture = _with_z(xy), Mixture.of(self._model.settings)
        variance = mixture.total_variance if self.target == "reading" else mixture.variance[..., 0]
        fitted_db = float(np.sqrt(self._model.shares @ variance[:, 0] + np.median(self._variance)))
        estimate = partial(self._sharp.restore, self._estimate, fitted_db, with_std=with_std)
        return self._misplacement.averaged(estimate, xy) if self._misplacement else estimate(xy)

    def _estimate(self, xy: Array, with_std: bool) -> tuple[Array, Array]:
        """The mean and standard deviation, before sharp features and position errors."""
        beliefs = self._beliefs(xy, with_std)
        return beliefs[self._mean_target][0], beliefs[self.target][1]

    @property
    def _mean_target(self) -> str:
        """Where no dips are discounted, the field's mean is that of the readings."""
        return self.target if self._discounts else "reading"

    def _beliefs(self, xy: Array, with_std: bool) -> dict[str, tuple[Array, Array]]:
        """For each target, the mean less that of the readings, and the standard deviation."""
        places, model = self._places(xy), self._model
        with one_thread():
            mean, variance = model.predict(places, with_std)
        mixture, variance = Mixture.of(model.settings), np.maximum(variance, 0)

        def averaged(loss_db: Array | float, extra_variance: Array) -> tuple[Array, Array]:
            average = model.shares @ (mean - loss_db)
            spread = model.shares @ (variance + extra_variance + (mean - loss_db - average) ** 2)
            return average + places.free_space_db, np.sqrt(spread)

        return {
            "field": averaged(0.0, mixture.variance[..., 0] * self._errors_known),
            "reading": averaged(
                mixture.mean_loss_db, mixture.total_variance + np.median(self._variance)
            ),
        }

    def _places(self, xy: Array) -> Places:
        x_m, y_m, z_m = ((xy := _with_z(xy)) - self._centre).T
        return Places(x_m, y_m, self._free_space_db(xy) - self._level_db, z_m)

    def _relative_transmitter(self, positions: Array) -> tuple[float, float, float] | None:
        """The transmitter's x and y, and its height above the readings."""
        if self.transmitter_xyz_m is None or positions.shape[1] == 2:
            return self.transmitter_xyz_m
        if np.isnan(height_m := Layer.of(positions, any_depth=True).height_m):
            raise InputError(
                "The readings' heights are NaN, so the transmitter's cannot be used; pass "
                "positions (N, 2), and its height above the readings."
            )
        x_m, y_m, z_m = self.transmitter_xyz_m
        return x_m, y_m, z_m - height_m

    def _free_space_db(self, xy: Array) -> Array:
        if self._transmitter is None:
            return np.zeros(len(xy))
        squares = np.square(xy - self._transmitter)
        level_db: Array = -10 * np.log10(squares[:, :2].sum(axis=1) + np.maximum(squares[:, 2], 1))
        return level_db


def _with_z(positions: Array) -> Array:
    return np.pad(positions, ((0, 0), (0, 3 - positions.shape[1])))


def _lie_together(xy: Array, residual_db: Array) -> bool:
    """Whether residuals are clearly, and beyond chance, like those of the nearest readings."""
    if len(xy) < _TOGETHER_Z**2 or not residual_db.std():
        return False
    near = KDTree(xy).query(xy, 4)[1]
    others = near != np.arange(len(xy))[:, None]
    centred = residual_db - residual_db.mean()
    around = (centred[near] * others).sum(axis=1) / others.sum(axis=1)
    likeness = centred @ around / (centred @ centred)
    return bool(likeness > max(_TOGETHER, _TOGETHER_Z / np.sqrt(len(xy))))
