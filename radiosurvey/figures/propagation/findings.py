"""What an analysis found, in plain words, for the report and the terminal."""

from typing import NamedTuple

from radiosurvey.estimation.propagation.analysis import Analysis
from radiosurvey.estimation.propagation.fits import ChannelFit
from radiosurvey.estimation.propagation.intervals import Estimate
from radiosurvey.estimation.propagation.spacing import HARMLESS_DB, widest_harmless
from radiosurvey.figures.propagation.tables import label_of

_REJECTED, _SAME_DB = 0.05, 0.2
_SLOW_FADING = 10  # Wavelengths, or metres where they are not known.


class Finding(NamedTuple):
    """One topic's result, and the limits to it."""

    topic: str
    text: str
    cautions: list[str]

    def __str__(self) -> str:
        return " ".join(filter(None, [f"{self.topic}:", self.text, *self.cautions]))


def findings_of(analysis: Analysis) -> list[Finding]:
    """Describe the whole set. The numbers in brackets are 90 % intervals."""
    whole = analysis.whole
    found = [_path_loss(analysis), _shadowing(whole), _fading(analysis)]
    if analysis.heights[0].readings.delay_spread_s is not None:
        found.append(_delay(whole.delay_spread_s))
    return [*found, _spacing(analysis)]


def scaled(estimate: Estimate, factor: float) -> Estimate:
    """Return an estimate in another unit."""
    ends = estimate.value, estimate.low, estimate.high
    value, low, high = (None if end is None else end * factor for end in ends)
    return Estimate(value, low, high, estimate.note)


def _notes(*estimates: Estimate) -> list[str]:
    """The estimates' notes, but for those that another of them includes."""
    notes = list(dict.fromkeys(estimate.note for estimate in estimates if estimate.note))
    return [note for note in notes if sum(note in other for other in notes) == 1]


def _path_loss(analysis: Analysis) -> Finding:
    fit, said = analysis.whole, []
    exponent, close_in = fit.path_loss_exponent, fit.close_in_exponent
    if exponent.value is None:
        said.append("No exponent can be given.")
    else:
        slope = "faster" if exponent.value > 2 else "more slowly"
        beside = "which does not rule out free space's 2"
        if not exponent.holds(2):
            beside = f"so the level falls {slope} than in free space"
        said.append(f"The exponent is {exponent:.2f}, {beside}.")
        said.append(f"Plain least squares gives {fit.plain_exponent:.2f}.")
    if close_in.value is not None:
        said.append(
            f"The close-in exponent is {close_in:.2f}, and the mean loss exceeds that of free "
            f"space by {fit.beyond_free_space_db:.1f} dB."
        )
    if fit.below_limit:
        share = 100 * fit.below_limit / fit.readings
        said.append(f"{share:.3g} % of the readings were too weak to hear, and count as limits.")
    cautions = _notes(exponent)
    if close_in.note not in ("", exponent.note):
        cautions.append(f"There is no close-in fit. {close_in.note}")
    return Finding("Path loss", " ".join(said), cautions)


def _shadowing(fit: ChannelFit) -> Finding:
    said = [f"The readings scatter about the trend by {fit.scatter_db:.1f} dB."]
    if fit.shadowing_db.value is not None:
        said.append(f"Shadowing alone has a deviation of {fit.shadowing_db:.1f} dB.")
    if (distance_m := fit.decorrelation_m.value) is not None:
        digits = ".0f" if distance_m >= 10 else ".1f"
        said.append(f"Its correlation falls to 1/e in {fit.decorrelation_m:{digits}} m.")
    if (p_value := fit.log_normal_p) is not None:
        verdict = "does not fit it" if p_value < _REJECTED else "is not ruled out"
        said.append(f"A log-normal distribution {verdict} (p = {p_value:.2g}).")
    return Finding("Shadowing", " ".join(said), _notes(fit.decorrelation_m, fit.shadowing_db))


def _fading(analysis: Analysis) -> Finding:
    fit, said = analysis.whole, []
    cautions = _notes(fit.k_factor_db)
    if fit.fast_fading_db.value is not None:
        said.append(f"Its deviation is {fit.fast_fading_db:.1f} dB.")
    if fit.k_factor_db.value is not None:
        said.append(f"The Rician K-factor is {fit.k_factor_db:.1f} dB.")
        said.append(
            "That is of the readings as taken: one that averages over a wide band or a long time "
            "fades less than a single carrier, and shows a higher K."
        )
    slow_m = _SLOW_FADING * (analysis.site.wavelength_m or 0.1)
    fadings = [height.fading for height in analysis.heights if height.fading]
    if reach_m := [f.separation_m for f in fadings if f.lag > 2 and f.separation_m > slow_m]:
        cautions.append(
            f"Fades stay alike over {max(reach_m):.2g} m or more, so no sharp line parts them from "
            "shadowing. Slower changes count as shadowing, and the intervals leave out that choice."
        )
    return Finding("Fast fading", " ".join(said), cautions)


def _delay(spread_s: Estimate) -> Finding:
    spread_ns, text = scaled(spread_s, 1e9), ""
    if spread_ns.value is not None:
        text = f"Its median is {spread_ns:.0f} ns."
    elif spread_ns.high is not None:
        text = f"Its median is under {spread_ns.high:.0f} ns."
    return Finding("Delay spread", text, _notes(spread_s))


def _spacing(analysis: Analysis) -> Finding:
    measured = [
        pair for pair in zip(analysis.fits, analysis.heights, strict=True) if pair[1].thinnings
    ]
    if not measured:
        note = "It takes at least five passes side by side to show what fewer would have done."
        return Finding("Line spacing", "", [note])
    fit, height = min(measured, key=lambda pair: widest_harmless(pair[1].thinnings).spacing_m)
    first, widest = height.thinnings[0], widest_harmless(height.thinnings)
    floor_db = fit.fast_fading_db.value or 0
    at = f" at {label_of(fit)}, the height that needs most lines," if len(measured) > 1 else ""
    text = (
        f"From every second line, {first.spacing_m:.3g} m apart, a map{at} misses the hidden "
        f"readings by {first.error_db:.1f} dB RMS, their own fast fading included."
    )
    if (first.error_db.value or 0) > max(first.trend_error_db, floor_db + HARMLESS_DB) - _SAME_DB:
        caution = (
            f"That is no better than the trend alone ({first.trend_error_db:.1f} dB). To map the "
            "shadowing, keep the lines closer than its decorrelation distance."
        )
        return Finding("Line spacing", text, [caution])
    if widest is not first:
        text += (
            f" {widest.passes} lines, {widest.spacing_m:.3g} m apart, would have done almost as "
            f"well: {widest.error_db:.1f} dB."
        )
    elif len(height.thinnings) > 1:
        text += f" Fewer lines add over {HARMLESS_DB:g} dB to that."
    return Finding("Line spacing", text, [])
