"""The numbers of one height or of several, and which of them the data can bear."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace

import numpy as np
from scipy.spatial import KDTree

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.estimation.propagation import reasons
from radiosurvey.estimation.propagation.elevation import median_delay_spread
from radiosurvey.estimation.propagation.intervals import Estimate, averaged, combined
from radiosurvey.estimation.propagation.one_height import Height
from radiosurvey.estimation.propagation.path_loss import Site, free_space_db, plain_fit

_MIN_MATCHED = 20


@dataclass(frozen=True, repr=False)
class ChannelFit:
    """The numbers of a propagation study, for one height or for a whole set.

    Attributes
    ----------
    height_m : float or None
        None for several heights, and for readings without heights.
    readings, below_limit : int
        How many were used, and how many of those were only upper limits.
    path_loss_exponent : Estimate
        The slope of the floating-intercept fit, in units of 10 dB a decade of distance.
    intercept_db : Estimate
        That fit's path loss at 1 m. It needs absolute path loss.
    level_at_1m_db : Estimate
        That fit's level at 1 m, in the unit of the levels.
    close_in_exponent : Estimate
        The slope of a fit that has the loss of free space at 1 m.
    beyond_free_space_db : Estimate
        The mean path loss, less that of free space.
    mean_level_db : Estimate
        The mean of the levels in dB.
    scatter_db : Estimate
        The standard deviation about the fit: shadowing, fast fading and noise together.
    shadowing_db, decorrelation_m : Estimate
        The shadowing's standard deviation, and the distance at which its correlation is 1/e.
    fast_fading_db : Estimate
        The standard deviation about the local mean, without the noise of the measurement.
    k_factor, k_factor_db : Estimate
        The Rician K-factor, as a ratio of powers and in dB.
    delay_spread_s : Estimate
        The median of the RMS delay spreads.
    plain_exponent, plain_residual_db : float or None
        Ordinary least squares on the readings that were heard, for comparison.
    log_normal_p : float or None
        The p-value of a test for log-normal shadowing. Below 0.05 it does not fit.
    """

    height_m: float | None
    readings: int
    below_limit: int
    path_loss_exponent: Estimate
    intercept_db: Estimate
    level_at_1m_db: Estimate
    close_in_exponent: Estimate
    beyond_free_space_db: Estimate
    mean_level_db: Estimate
    scatter_db: Estimate
    shadowing_db: Estimate
    decorrelation_m: Estimate
    fast_fading_db: Estimate
    k_factor: Estimate
    k_factor_db: Estimate
    delay_spread_s: Estimate
    plain_exponent: float | None
    plain_residual_db: float | None
    log_normal_p: float | None

    def __repr__(self) -> str:
        at = "" if self.height_m is None else f" at {self.height_m:.1f} m"
        numbers = f"exponent {self.path_loss_exponent}, shadowing {self.shadowing_db} dB"
        return f"<{type(self).__name__}{at}: {numbers}>"

    @property
    def estimates(self) -> dict[str, Estimate]:
        """Each attribute that is an `Estimate`, by its name."""
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        return {name: value for name, value in values.items() if isinstance(value, Estimate)}


def fit_of(heights: Sequence[Height], site: Site, lacking: reasons.Lacking) -> ChannelFit:
    """Give the numbers of one height, or average those of several."""
    pool, parts = _Pool(heights), [height.readings for height in heights]
    plain = plain_fit(parts) if heights[0].lines else None
    tests = [h.distribution.log_normal_p for h in heights if h.distribution]
    p_values = [p_value for p_value in tests if p_value is not None]
    spreads_s = [part.delay_spread_s for part in parts if part.delay_spread_s is not None]
    are_limits = [part.delay_is_limit for part in parts if part.delay_is_limit is not None]
    delays = (np.concatenate(columns) if columns else None for columns in (spreads_s, are_limits))
    is_one = len(heights) == 1 and math.isfinite(heights[0].height_m)
    return ChannelFit(
        height_m=heights[0].height_m if is_one else None,
        readings=sum(map(len, parts)),
        below_limit=sum(int(part.below.sum()) for part in parts),
        **_path_loss(pool, site, lacking),
        **_shadowing(pool, lacking),
        **_fading(pool),
        delay_spread_s=median_delay_spread(next(delays), next(delays), pool.rng),
        plain_exponent=plain[0] if plain else None,
        plain_residual_db=plain[1] if plain else None,
        log_normal_p=min(1.0, len(p_values) * min(p_values)) if p_values else None,
    )


class _Pool:
    """Averages over heights. The same obstacles shadow them all, so their errors may be alike."""

    def __init__(self, heights: Sequence[Height]) -> None:
        self.heights, self.rng = heights, np.random.default_rng(0)
        self.counts = np.array([len(height.readings) for height in heights], float)
        pairs = [(one, other) for n, one in enumerate(heights) for other in heights[:n]]
        self.likeness = (
            max(float(np.mean([_likeness(*pair) for pair in pairs])), 0) if pairs else 0.0
        )
        self.step_m = float(np.median([height.readings.step_m for height in heights]))

    def mean(
        self, draws: Sequence[Array | None], likeness: float, weights: Sequence[float] | float = 1
    ) -> Array | None:
        given = [(d, w) for d, w in zip(draws, self.counts * weights, strict=True) if d is not None]
        if len(given) < 2:
            return given[0][0] if given else None
        return averaged([d for d, _ in given], [w for _, w in given], likeness, self.rng)

    def common(self, draws: Sequence[Array | None]) -> Array | None:
        """A deviation or a distance. Its errors are taken to be as alike as the heights are."""
        given = [(d, count) for d, count in zip(draws, self.counts, strict=True) if d is not None]
        if len(given) < 2:
            return given[0][0] if given else None
        logs, counts = [np.log(d) for d, _ in given], [count for _, count in given]
        return np.asarray(np.exp(combined(logs, counts, self.likeness)))


def _likeness(one: Height, other: Height) -> float:
    """The correlation of two heights' local means where they lie above one another."""
    (xy, local_db), (other_xy, other_db) = (
        (h.split.patches.centre[:, :2], h.split.whole.field.residuals_db[0]) for h in (one, other)
    )
    away_m, nearest = KDTree(other_xy).query(xy)
    if (matched := away_m < other.split.whole.side_m).sum() < _MIN_MATCHED:
        return 0.0
    return float(np.corrcoef(local_db[matched], other_db[nearest[matched]])[0, 1])


def _path_loss(pool: _Pool, site: Site, lacking: reasons.Lacking) -> dict[str, Estimate]:
    heights, alike = pool.heights, pool.likeness
    names = "path_loss_exponent", "intercept_db", "level_at_1m_db"
    absolute = "close_in_exponent", "beyond_free_space_db"
    one_scale = site.is_absolute or (len(heights) == 1 and np.ptp(heights[0].readings.flight) == 0)
    unscaled = Estimate(note=reasons.OWN_OFFSETS)
    level_db = pool.mean([height.level_db for height in heights], alike)
    found = {"mean_level_db": _estimate(level_db) if one_scale or len(heights) == 1 else unscaled}
    if not (lines := [height.lines for height in heights if height.lines]):
        return found | dict.fromkeys(names + absolute, Estimate(note=lacking.transmitter))

    exponent = pool.mean([f.exponent for f in lines], alike, [f.leverage_db2 for f in lines])
    power_db = pool.mean([h.level_db + h.fade_loss_db for h in heights], alike)
    assert power_db is not None
    centre_db = np.average([f.centre_db for f in lines], weights=pool.counts)
    slope = reasons.judged_exponent(_estimate(exponent), [h.readings for h in heights])
    found |= dict.fromkeys(names[1:], Estimate(note=reasons.NO_SLOPE)) | {names[0]: slope}
    if slope.value is not None and exponent is not None:
        at_1m_db = power_db + exponent * centre_db
        found["level_at_1m_db"] = Estimate.of(at_1m_db) if one_scale else unscaled
        found["intercept_db"] = Estimate.of(-at_1m_db)
    if not site.is_absolute:
        return found | dict.fromkeys((*absolute, "intercept_db"), Estimate(note=lacking.absolute))
    if not site.frequency_hz:
        return found | dict.fromkeys(absolute, Estimate(note=reasons.NO_FREQUENCY))
    first_db = free_space_db(1.0, site.frequency_hz)
    anchored = [
        f.through_origin - (first_db + height.fade_loss_db) * f.centre_db / f.square_db2
        for f, height in zip(lines, heights, strict=True)
    ]
    return found | {
        "close_in_exponent": _estimate(pool.mean(anchored, alike, [f.square_db2 for f in lines])),
        "beyond_free_space_db": Estimate.of(-power_db - first_db - 2 * centre_db),
    }


def _shadowing(pool: _Pool, lacking: reasons.Lacking) -> dict[str, Estimate]:
    scatter, deviation, distance = (
        _estimate(pool.common([getattr(height, name) for height in pool.heights]))
        for name in ("scatter_db", "shadowing_db", "decorrelation_m")
    )
    extent_m = max(height.readings.extent_m for height in pool.heights)
    deviation, distance = reasons.judged_shadowing(deviation, distance, extent_m, pool.step_m)
    if lacking.transmitter and deviation.value is not None:
        deviation = replace(deviation, note=f"{deviation.note} {reasons.ABOUT_A_BOWL}".strip())
    return {"scatter_db": scatter, "shadowing_db": deviation, "decorrelation_m": distance}


def _fading(pool: _Pool) -> dict[str, Estimate]:
    fadings = [height.fading for height in pool.heights]
    alike = float(np.mean([fading.shared for fading in fadings if fading] or [0]))
    variance_db2 = pool.mean([f.variance_db2 if f else None for f in fadings], alike)
    scattered = pool.mean([1 / (1 + f.k_factor) if f else None for f in fadings], alike)
    if variance_db2 is None or scattered is None:
        is_sparse = all(height.shadowing_db is None for height in pool.heights)
        note = reasons.too_sparse(pool.step_m) if is_sparse else reasons.NO_PAIRS
        return dict.fromkeys(("fast_fading_db", "k_factor", "k_factor_db"), Estimate(note=note))
    with np.errstate(divide="ignore"):
        k_factor = np.maximum(1 / scattered - 1, 0)
        both = Estimate.of(k_factor), Estimate.of(10 * np.log10(k_factor))
    ratio, in_db = reasons.judged_k_factor(*both, pool.step_m)
    deviation = Estimate.of(np.sqrt(variance_db2))
    return {"fast_fading_db": deviation, "k_factor": ratio, "k_factor_db": in_db}


def _estimate(draws: Array | None) -> Estimate:
    return Estimate() if draws is None else Estimate.of(draws)
