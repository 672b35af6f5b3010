"""The whole analysis of one transmitter's readings."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.core.errors import InputError
from radiosurvey.estimation.propagation.fits import ChannelFit, fit_of
from radiosurvey.estimation.propagation.from_set import prepared
from radiosurvey.estimation.propagation.one_height import (
    MIN_PLACES,
    MIN_READINGS,
    Height,
    has_enough,
    measure_height,
)
from radiosurvey.estimation.propagation.path_loss import Site, free_space_db, two_ray_db
from radiosurvey.processing.sets.info import Info
from radiosurvey.processing.sets.measurement_set import MeasurementSet

Model = Callable[[Array, Array | float], Array]  # The level at some distances and heights.


@dataclass(frozen=True)
class Analysis:
    """The numbers of a set, and the measurements behind them."""

    info: Info
    site: Site
    column: str  # Which of the set's levels were analysed.
    whole: ChannelFit
    fits: list[ChannelFit]  # For each height, lowest first,
    heights: list[Height]  # and what was measured there.
    notes: list[str]  # What was left out or assumed.

    def models(self, index: int) -> dict[str, Model]:
        """Return the models that can be drawn for one height, as levels of the mean power.

        Where the levels are not absolute, free space and two rays are shifted to their mean.
        """
        fit, height, site = self.fits[index], self.heights[index], self.site
        if not (lines := height.lines):
            return {}
        power_db = float(np.median(lines.level_db + height.fade_loss_db))
        frequency_hz, mast_m = site.frequency_hz, site.mast_m
        models: dict[str, Model] = {}
        if (slope := fit.path_loss_exponent.value) is not None:
            models["floating intercept"] = _line(power_db + slope * lines.centre_db, slope)
        first_db = -float(free_space_db(1.0, frequency_hz or 1.0))
        if (slope := fit.close_in_exponent.value) is not None:
            models["close-in"] = _line(first_db, slope)
        if not (site.is_absolute and frequency_hz):
            first_db = power_db + 2 * lines.centre_db
        models["free space"] = _line(first_db, 2)
        if frequency_hz and mast_m:
            shift_db = first_db + free_space_db(1.0, frequency_hz)
            models["two rays"] = lambda d, h: shift_db - two_ray_db(d, h, mast_m, frequency_hz)
        return models

    def misfits_db(self, index: int) -> dict[str, float]:
        """Return the RMS difference between one height's readings and each of its models."""
        height = self.heights[index]
        if (distance_m := height.readings.distance_m) is None:
            return {}
        level_db = height.split.level_db + np.median(height.fade_loss_db)
        return {
            name: float(
                np.sqrt(np.mean((level_db - at(distance_m, height.readings.height_m)) ** 2))
            )
            for name, at in self.models(index).items()
        }


def analyse(
    measurements: MeasurementSet,
    frequency_hz: float | None,
    why_no_place: str,
    progress: Callable[[int, int], None] = lambda *_: None,
) -> Analysis:
    """Analyse each height of a set of one transmitter, and the set as a whole.

    `frequency_hz` replaces the set's own. `why_no_place` is the reason to give for the lack of
    path loss, if the set has no transmitter.
    """
    given, heights = prepared(measurements, frequency_hz, why_no_place), []
    notes, needed = given.notes, f"{MIN_READINGS} heard readings at {MIN_PLACES} places"
    for done, (height_m, readings) in enumerate(given.heights):
        progress(done, len(given.heights))
        if has_enough(readings, given.site):
            heights.append(
                measure_height(readings, height_m, given.site, np.random.default_rng(done))
            )
        else:
            notes.append(f"The height of {height_m:.1f} m is left out, as it lacks {needed}.")
    if not heights:
        raise InputError(
            f"{measurements.info.title} has too few readings: the analysis needs {needed}, at one "
            "height."
        )
    fits = [fit_of([height], given.site, given.lacking) for height in heights]
    whole = fit_of(heights, given.site, given.lacking) if len(heights) > 1 else fits[0]
    return Analysis(measurements.info, given.site, given.column, whole, fits, heights, notes)


def _line(at_1m_db: float, exponent: float) -> Model:
    return lambda distance_m, _: at_1m_db - 10 * exponent * np.log10(distance_m)
