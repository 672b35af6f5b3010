"""Says in plain words what a comparison has found."""

import numpy as np

from radiosurvey.estimation.comparison.difference import Difference, share_of
from radiosurvey.estimation.comparison.intervals import Estimate

_OWN_OFFSETS = 4  # So many layers' offsets are named.
_BLUNT_DB = 5.0  # Where no smaller change would show, finding none says little.


def finding(
    layers: list[Difference], offset: Estimate, spread: Estimate, least_db: float
) -> list[str]:
    """Return a headline, and a sentence each on the offset, the spread and the changes."""
    share, lost = share_of(layers, "changed"), share_of(layers, "heard_by_one")
    shifted = [layer for layer in layers if _is_clear(layer.offset, least_db)]
    offsets = [layer.offset for layer in layers]
    is_common = max(o.low for o in offsets) - min(o.high for o in offsets) < max(least_db, 1e-9)
    detectable_db, overall = np.median([layer.detectable_db for layer in layers]), ""
    if is_common and _is_clear(offset, least_db):
        overall = f"B is {_words(offset.value)} than A overall"
    elif shifted:
        largest = sorted(shifted, key=lambda layer: -abs(layer.offset.value))[:_OWN_OFFSETS]
        each = ", ".join(f"{_words(layer.offset.value)} ({layer.name})" for layer in largest)
        overall = f"Overall, B is {each}{' and more' if len(shifted) > len(largest) else ''}"
    is_blunt = detectable_db > max(_BLUNT_DB, least_db)
    if share + lost:
        local = f"{percent(share + lost)} of the area has changed"
        headline = f"{overall}, and beyond that {local}." if overall else f"{local.capitalize()}."
    elif is_blunt:
        blunt = "the readings scatter too much to show any but a large local change."
        headline = f"{overall}; {blunt}" if overall else f"No change was found, but {blunt}"
    else:
        headline = f"{overall}, with no local change." if overall else "No change was found."
    sentences = [
        headline,
        f"The {'' if is_common else 'mean '}offset, B \N{MINUS SIGN} A, is {offset.value:+.2f} dB "
        f"(90 % interval: {offset.low:+.2f} to {offset.high:+.2f}). Around it, the two maps differ "
        f"with a spread of {spread.value:.2f} dB ({spread.low:.2f} to {spread.high:.2f}).",
    ]
    if regions := [(region, layer) for layer in layers for region in layer.regions]:
        region, layer = max(regions, key=lambda entry: entry[0].area_m2)
        which = f"the largest of {len(regions)} regions" if len(regions) > 1 else "one region"
        sentences.append(
            f"Apart from the offset, B is {_words(region.change_db)} in {which}, of "
            f"{region.area_m2:,.0f} m² around x = {region.x_m:z,.0f} m, y = {region.y_m:z,.0f} m"
            f"{f' ({layer.name})' if len(layers) > 1 else ''}."
        )
        mean_db = np.nanmean(np.concatenate([layer.value_db.ravel() for layer in layers]))
        sentences.append(f"With the local changes, the mean difference is {mean_db:+z.2f} dB.")
    if lost:
        sentences.append(f"In {percent(lost)} of the area, only one survey heard the signal.")
    resolution_m = np.median([layer.resolution_m for layer in layers])
    sentences.append(
        f"A local change of less than about {detectable_db:.1f} dB, or much narrower than "
        f"{float(f'{resolution_m:.2g}'):g} m, would not have shown."
        + (" A larger --spacing finds weaker ones." if is_blunt else "")
    )
    return sentences


def percent(share: float) -> str:
    """Write a share from 0 to 1 as a percentage, so that a small one never reads as none."""
    if 0 < share < 0.001:
        return "under 0.1 %"
    return f"{100 * share:.{1 if 0 < share < 0.1 else 0}f} %"


def _is_clear(offset: Estimate, least_db: float) -> bool:
    return abs(offset.value) >= least_db and not offset.low <= 0 <= offset.high


def _words(change_db: float) -> str:
    return f"{abs(change_db):.1f} dB {'stronger' if change_db > 0 else 'weaker'}"
