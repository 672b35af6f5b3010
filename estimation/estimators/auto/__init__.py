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
from radiosurvey.estimation.estimators.auto.covariance import Pairs, Places
from radiosurvey.estimation.estimators.auto.focus import Hedged, find_focus
from radiosurvey.estimation.estimators.auto.frame import Frame
from radiosurvey.estimation.estimators.auto.many import Tiled
from radiosurvey.estimation.estimators.auto.misplacement import Misplacement
from radiosurvey.estimation.estimators.auto.noise import Mixture, Readings
from radiosurvey.estimation.estimators.auto.offsets import fit_offsets
from radiosurvey.estimation.estimators.auto.sharp import SharpFeatures
from radiosurvey.estimation.estimators.auto.track import Track
from radiosurvey.estimation.estimators.base import MapEstimator, Uses, one_thread
from radiosurvey.estimation.estimators.heights import Layer, as_positions
from radiosurvey.processing.positions.passes import track_order
from radiosurvey.processing.quality.dips import judge_dips

_TOGETHER, _TOGETHER_Z, _TOGETHER_READINGS = 0.4, 2.5, 20_000
_BATCH = 100
_UNSEEN_DB2_M = 1.0  # One layer cannot show how the level changes with height: allow for this much.


class Auto(MapEstimator):
    """A Gaussian process that adapts its trend, correlation and noise to the readings.

    It needs no settings, and is the default estimator.

    Parameters
    ----------
    target : "field" or "reading"
        What to estimate: the field, free of the instrument's dropouts and noise, or the reading
        that the instrument would store.
    transmitter_xyz_m : (x, y, z), optional
        Adds path loss from there to the trend, and a pattern over the direction. With positions
        (N, 3) it is in their frame and datum. With (N, 2), z is its height above the readings.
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
        self.flights_, self._flight = np.unique(labels, return_inverse=True)
        return super().fit(xy, value_db)

    def covariance(self, first: ArrayLike, second: ArrayLike) -> Array:
        """Return the field's fitted prior covariance in dB², (len(first), len(second)).

        Positions are as for `predict`. The trend is left out.
        """
        a, b = (_with_z(self._placed(positions)) for positions in (first, second))
        places, model = self._frame.places(np.vstack([a, b])), self._model
        total = np.zeros((len(a), len(b)))
        for start in range(0, len(a) if len(b) else 0, _BATCH):
            part = slice(start, min(start + _BATCH, len(a)))
            for row, share in zip(model.settings, model.shares, strict=True):
                total[part] += (
                    share * Pairs(row[None], places[part], places[len(a) :]).correlated()[0]
                )
        sizes = np.sqrt(model.roughness(places))
        total *= np.outer(sizes[: len(a)], sizes[len(a) :])
        if self.layer_.is_thin:  # A random walk, up and down from the layer.
            z_m, other_m = a[:, 2:], b[:, 2]
            total += _UNSEEN_DB2_M / 2 * (np.abs(z_m) + np.abs(other_m) - np.abs(z_m - other_m))
        return total

    @property
    def noise_variance_(self) -> float:
        """The variance of one reading about the field, in dB²."""
        return float(self._model.shares @ self._unmapped("reading")[:, 0])

    @property
    def prior_std_db_(self) -> float:
        """The standard deviation that `predict` gives far from any reading, but for the trend's."""
        terms = self._frame.places(self._frame.centre[None]).terms
        variance = covariance.power(self._model.settings, terms) + self._unmapped(self.target)[:, 0]
        return float(np.sqrt(self._model.shares @ variance))

    @property
    def dropout_share_(self) -> float:
        """The share of the readings that are discounted as dropouts. 0 if the dips are real."""
        return self._low_share if self._discounts else 0.0

    @property
    def _low_share(self) -> float:
        return float(self._model.shares @ (1 - Mixture.of(self._model.settings).share[:, 0, 0]))

    def _fit(self, xy: Array, value_db: Array) -> None:
        xyz, is_few = _with_z(xy), len(xy) <= few.MAX_READINGS
        measured, focus = ~self._below, self._transmitter
        if is_few and not self.layer_.is_deep:
            focus = None
        elif focus is None and not self.layer_.is_deep:
            with one_thread():
                focus = find_focus(xyz[measured, :2], value_db[measured])
        self._frame = Frame.around(xyz, self._transmitter, focus)
        places, order = self._frame.places(xyz), track_order(xyz[:, :2])
        real, self._discounts = np.zeros(len(xyz), bool), False
        if dips := judge_dips(xyz[measured, :2], value_db[measured]) if self.dropouts else None:
            real[measured], self._discounts = dips.recurring, dips.are_dropouts
        known, level_db = real if real.any() else None, places.free_space_db
        readings = Readings(value_db - level_db, self._variance, self._below, known)
        # Few readings cannot show what their dips are. One-sided noise still predicts further
        # readings better, and discounts nothing in doing so.
        dropouts = self._discounts or (self.dropouts and self.target == "reading" and is_few)
        self._track_terms: list[int] = []
        if not is_few:
            track = Track.of(xyz, order, self._flight)
            places = Places(places.axes | track.axes)
            self._track_terms = track.noises(value_db, dropouts, self.layer_.is_deep)
        solved = partial(_solved, track=self._track_terms, hedged=focus is not self._transmitter)
        self.offsets_db_, self.offset_errors_db_ = np.zeros((2, len(self.flights_)))
        with one_thread():
            if len(self.flights_) > 1:
                model = solved(Places(places.axes | {"flight": self._flight}), readings, dropouts)
                row = model.settings[model.shares.argmax()]
                found = fit_offsets(row, places, model.sites, self._flight)
                self.offsets_db_, self.offset_errors_db_ = found
                value_db = value_db - self.offsets_db_[self._flight]
                readings = replace(readings, value_db=value_db - level_db)
                del model
            self._model = solved(places, readings, dropouts)
            # Dropouts are isolated. Low readings that lie together are a shadow with sharp edges.
            if self._low_share and _lie_together(xyz, readings.value_db - self._model.field_db):
                self._model = solved(places, readings, dropouts := False)
            self._misplacement = None
            if self._accuracy_m is not None:
                self._misplacement = Misplacement(xyz, np.broadcast_to(self._accuracy_m, len(xyz)))
                own = partial(Auto._estimate, self, with_std=False)  # Without any correction.
                extra = self._misplacement.extra_variance(own)
                if extra.any():
                    readings = replace(readings, variance=readings.variance + extra)
                    self._model = solved(places, readings, dropouts)
        faults, error_db = dips if self._low_share else None, np.sqrt(readings.variance[measured])
        order = (measured.cumsum() - 1)[order[measured[order]]]
        self._sharp = SharpFeatures(xyz[measured], value_db[measured], error_db, order, faults)

    def _predict(self, xy: Array, with_std: bool) -> tuple[Array, Array]:
        mixture = Mixture.of(self._model.settings)
        variance = mixture.total_variance if self.target == "reading" else mixture.variance[..., 0]
        fitted_db = float(np.sqrt(self._model.shares @ variance[:, 0] + np.median(self._variance)))
        track_db = float(covariance.power(self._model.settings, self._track_terms[:1])[0] ** 0.5)
        restore, xyz = self._sharp.restore, _with_z(xy)
        estimate = partial(restore, self._estimate, fitted_db, track_db, with_std=with_std)
        return self._misplacement.averaged(estimate, xyz) if self._misplacement else estimate(xyz)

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
        xyz, model = _with_z(xy), self._model
        with one_thread():
            mean, variance = model.predict(places := self._frame.places(xyz), with_std)
        variance = np.maximum(variance, 0)
        if self.layer_.is_thin:
            variance += _UNSEEN_DB2_M * np.abs(xyz[:, 2])

        def averaged(target: str, loss_db: Array) -> tuple[Array, Array]:
            average = model.shares @ (mean - loss_db)
            spread = variance + self._unmapped(target) + (mean - loss_db - average) ** 2
            return average + places.free_space_db, np.sqrt(model.shares @ spread)

        losses_db = {"field": np.zeros(1), "reading": model.loss_db(places)}
        return {target: averaged(target, loss_db) for target, loss_db in losses_db.items()}

    def _unmapped(self, target: str) -> Array:
        """The variance of a target that no map can follow, (rows of settings, 1) in dB²."""
        settings = self._model.settings
        mixture = Mixture.of(settings)
        track = covariance.power(settings, self._track_terms)[:, None]
        of_reading: Array = mixture.total_variance + track + np.median(self._variance)
        of_field: Array = (mixture.variance[..., 0] + track) * self._errors_known
        return of_reading if target == "reading" else of_field

    def _relative_transmitter(self, positions: Array) -> Array | None:
        """The transmitter's x and y, and its height above the readings' median."""
        if self.transmitter_xyz_m is None:
            return None
        height_m = Layer.of(positions, any_depth=True).height_m if positions.shape[1] == 3 else 0
        if np.isnan(height_m):
            raise InputError(
                "The readings' heights are NaN, so the transmitter's cannot be used; pass "
                "positions (N, 2), and its height above the readings."
            )
        return np.subtract(self.transmitter_xyz_m, [0, 0, height_m])


def _solved(
    places: Places, readings: Readings, dropouts: bool, track: list[int], hedged: bool
) -> few.Averaged | Tiled | Hedged:
    if len(places) > few.MAX_READINGS:
        fit = partial(Tiled, readings=readings, dropouts=dropouts, track=track)
        return Hedged(fit, places) if hedged else fit(places)
    level_db = readings.value_db + places.free_space_db
    settings, log_shares = prior.candidates(places, level_db.std())
    allowed = (settings[:, noise.ODDS].max(axis=1) <= covariance.NEVER) | dropouts
    return few.average(settings[allowed], log_shares[allowed], places, readings)


def _with_z(positions: Array) -> Array:
    return np.pad(positions, ((0, 0), (0, 3 - positions.shape[1])))


def _lie_together(xy: Array, residual_db: Array) -> bool:
    """Whether residuals are clearly, and beyond chance, like those of the nearest readings."""
    if len(xy) < _TOGETHER_Z**2 or not residual_db.std():
        return False
    some = np.arange(0, len(xy), len(xy) // _TOGETHER_READINGS + 1)
    near = KDTree(xy, balanced_tree=False).query(xy[some], 4)[1]
    others = near != some[:, None]
    centred = residual_db - residual_db.mean()
    around = (centred[near] * others).sum(axis=1) / others.sum(axis=1)
    likeness = centred[some] @ around / (centred.var() * len(some))
    return bool(likeness > max(_TOGETHER, _TOGETHER_Z / np.sqrt(len(xy))))
