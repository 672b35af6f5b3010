"""Measures all that one height's readings can show, as draws that are yet to be judged."""

from dataclasses import dataclass, replace

import numpy as np

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.estimation.propagation import rice
from radiosurvey.estimation.propagation.distribution import Distribution, distribution_of
from radiosurvey.estimation.propagation.elevation import ElevationBand, elevation_bands
from radiosurvey.estimation.propagation.fading import Fading, measure_fading
from radiosurvey.estimation.propagation.intervals import DRAWS
from radiosurvey.estimation.propagation.local_means import Scale, Split, split
from radiosurvey.estimation.propagation.patches import patch_numbers
from radiosurvey.estimation.propagation.path_loss import Lines, Site, fit_lines
from radiosurvey.estimation.propagation.readings import Readings
from radiosurvey.estimation.propagation.spacing import Thinning, thinnings

MIN_READINGS, MIN_PLACES = 30, 15
_DENSE_M = 3.0  # Readings that are this close share their shadowing, if there is any.
_FADING_WAVELENGTHS = 2, 20  # Fast fading decorrelates in between. Lee averages over 20 to 40.
_FADING_M = 0.5, 1.8  # The same, where the frequency is not known.
_SURE = 2.5  # Standard errors.
_DITHER_DB = 1e-4  # Without any scatter, as in a formula's values, no variance has a logarithm.


@dataclass(frozen=True)
class Height:
    """What was measured at one height. Arrays are draws (DRAWS,), and None is "cannot tell"."""

    height_m: float  # NaN if the readings have no heights.
    split: Split
    lines: Lines | None
    level_db: Array  # The mean of the levels in dB.
    scatter_db: Array  # About the trend: shadowing, fast fading and noise together.
    shadowing_db: Array | None
    decorrelation_m: Array | None
    fading: Fading | None
    distribution: Distribution | None
    elevations: list[ElevationBand]
    thinnings: list[Thinning]

    @property
    def readings(self) -> Readings:
        """The readings that were analysed."""
        return self.split.readings

    @property
    def fade_loss_db(self) -> Array:
        """How far fast fading puts the mean of the levels below the level of the mean power."""
        return -rice.mean_level_db(self.fading.k_factor) if self.fading else np.zeros(DRAWS)


def has_enough(readings: Readings, site: Site) -> bool:
    """Whether enough readings were heard, at enough places, for any of the analysis."""
    heard = readings.select(~readings.below)
    if len(heard) < MIN_READINGS:
        return False
    side_m = max(_fading_m(site)[0], heard.extent_m * 1e-5)
    places = patch_numbers(heard.xyz, 0 * heard.flight, side_m).max() + 1
    return bool(places >= MIN_PLACES + 2 * (len(np.unique(readings.flight)) - 1))


def measure_height(
    readings: Readings, height_m: float, site: Site, rng: np.random.Generator
) -> Height:
    """Measure path loss, shadowing and fading on readings that pass `has_enough`."""
    dither_db = _DITHER_DB * rng.standard_normal(len(readings))
    least_m, most_m = _fading_m(site)
    parts = split(replace(readings, level_db=readings.level_db + dither_db), least_m, rng)
    field, scatter_db2 = parts.fine.field, parts.fine.scatter_db2()
    is_told_apart = is_resolved = (
        parts.fine.is_correlated and field.typical[0] >= readings.step_m / 2
    )
    slow = field.beyond(2 * parts.fine.side_m)
    if slow and not is_resolved and readings.step_m <= _DENSE_M:
        parts, is_told_apart = replace(parts, fine=replace(parts.fine, field=slow)), True
    fading = measure_fading(parts, least_m, most_m, rng) if is_told_apart else None
    rest_db2 = fading.variance_db2 + fading.noise_db**2 if fading else scatter_db2
    shadowing_db, decorrelation_m = parts.fine.field.deviation_db, field.distance_m
    if is_resolved and fading:
        shadowing_db, decorrelation_m = _all_shadowing(parts.fine, scatter_db2 - rest_db2)
    return Height(
        height_m=height_m,
        split=parts,
        lines=None if readings.distance_m is None else fit_lines(parts, rng),
        level_db=parts.sums_db(parts.weight[None], rng)[0],
        scatter_db=np.sqrt(scatter_db2),
        shadowing_db=shadowing_db if is_told_apart else None,
        decorrelation_m=decorrelation_m if is_resolved else None,
        fading=fading,
        distribution=distribution_of(field, rng) if is_resolved else None,
        elevations=elevation_bands(parts, fading.lag if fading else 1, rng),
        thinnings=thinnings(parts, float(np.sqrt(np.median(rest_db2))), rng),
    )


def _fading_m(site: Site) -> tuple[float, float]:
    if not (wavelength_m := site.wavelength_m):
        return _FADING_M
    return _FADING_WAVELENGTHS[0] * wavelength_m, _FADING_WAVELENGTHS[1] * wavelength_m


def _all_shadowing(scale: Scale, slow_db2: Array) -> tuple[Array, Array]:
    """Draw the shadowing's deviation and decorrelation distance.

    `slow_db2` is the scatter that is neither fast fading nor noise. Real ground shadows on many
    scales, so that may clearly exceed the fitted field's. The excess is shadowing that dies away
    within a patch, and brings the correlation down to 1/e sooner.
    """
    field = scale.field
    excess_db2 = slow_db2 - field.deviation_db**2
    if excess_db2.mean() < _SURE * excess_db2.std():
        return field.deviation_db, field.distance_m
    total_db2 = field.deviation_db**2 + np.maximum(excess_db2, 0)
    distance_m = field.distance_m * (1 + np.log(field.deviation_db**2 / total_db2))
    return np.sqrt(total_db2), np.maximum(
        distance_m, np.minimum(scale.side_m / 2, field.distance_m)
    )
