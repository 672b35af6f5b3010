"""What the reader of a map must be told about it, for the report and the terminal."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from radiosurvey.acquisition.core.findings import Finding, finding
from radiosurvey.estimation.maps.canvas import PIXELS_A_SPACING, USUAL_PIXELS
from radiosurvey.estimation.maps.fitting import MAX_FLIGHTS, MapOptions
from radiosurvey.estimation.maps.holes import hole_label
from radiosurvey.estimation.maps.layers import Layering
from radiosurvey.estimation.maps.radio_map import RadioMap

_LISTED = 12
_DISAGREE_DB, _DISAGREE_ERRORS = 3.0, 3.0


def notes_on(radio_map: RadioMap) -> list[str]:
    """Describe a map's holes and the dips that it discounts, if it has any, in a sentence each."""
    notes = []
    if holes := radio_map.too_weak.sum():
        share = holes / (holes + np.isfinite(radio_map.value_db).sum())
        label = hole_label(radio_map.measurements)
        notes.append(f"{label}: {100 * share:.1f} % of the area, drawn as a grey hole.")
    if radio_map.dropout_share:
        percent = 100 * radio_map.dropout_share
        notes.append(dropout_note(f"{percent:.0f}", f"{radio_map.raised_db:.1f}"))
    return notes


def dropout_note(percent: str, raised_db: str) -> str:
    """Say how many readings a map discounts, and with what effect."""
    return (
        f"Dips in {percent} % of the readings were discounted as dropouts of the instrument, "
        f"which raised the map by {raised_db} dB."
    )


def pixel_note(radio_map: RadioMap, options: MapOptions) -> str:
    """Say how large a map's pixels are, and why."""
    size = f"{len(radio_map.x_m):,} by {len(radio_map.y_m):,} pixels of {radio_map.pixel_m:.3g} m"
    if options.resolution_m:
        return f"The map has {size}."
    why = f"a third of the grid's spacing of {radio_map.spacing_m:g} m"
    if radio_map.pixel_m > 1.001 * radio_map.spacing_m / PIXELS_A_SPACING:
        why = f"since by default a side has at most {USUAL_PIXELS}"
    return f"The map has {size}, {why}. --resolution sets their size."


def left_between(maps: Sequence[RadioMap]) -> dict[str, int]:
    """Count the readings of one set that its maps leave out for their height, by reason."""
    if (layering := maps[0].layering) is None:
        return {}
    if not maps[0].is_from_volume:
        mapped = sum(each.measurements.kept.sum() for each in maps if each.layering is layering)
        rest = int(layering.measurements.kept[layering.number >= 0].sum() - mapped)
        return layering.left_out | ({"in a layer that makes no map": rest} if rest > 0 else {})
    unknown = np.isnan(layering.measurements.xyz[:, 2]).sum()
    return {"no height": int(unknown)} if unknown else {}


def of_heights(maps: Sequence[RadioMap]) -> Iterator[Finding]:
    """Say what was done with the readings' heights, unless they are simply one."""
    if (layering := maps[0].layering) is None:
        return
    left_out = " ".join(
        f"Left out: {n:,} readings ({why})." for why, n in left_between(maps).items()
    )
    if maps[0].is_from_volume:
        found = _of_volume(maps, layering)
        yield replace(found, detail=f"{found.detail} {left_out}".rstrip())
        return
    detail, (low_m, high_m) = "", layering.range_m
    if layering.shape == "surface":
        detail = (
            f"The track runs from {low_m:.0f} to {high_m:.0f} m high, with one height at each "
            "place, as on a slope or a drive. So there is one map, at the track's own height."
        )
    elif len(layering.heights_m) > 1:
        detail = (
            f"The readings lie in layers at {_metres(layering.heights_m)}. Each map rests on its "
            "own layer; --at-height draws any height from all of them."
        )
        if len({m.height_m for m in maps}) < len(layering.heights_m):
            detail += " A layer with readings at too few places has no map."
    elif left_out:
        detail = f"The map is of one layer, at {low_m:.1f} m."
    if detail:
        yield Finding("heights", "pass", None, f"{detail} {left_out}".rstrip())


def _of_volume(maps: Sequence[RadioMap], layering: Layering) -> Finding:
    (low_m, high_m), layers_m = layering.range_m, layering.heights_m
    heights_m, datum = sorted({m.height_m for m in maps}), maps[0].measurements.info.height_datum
    span = f"from {low_m:.1f} to {high_m:.1f} m"
    how = {
        "layers": f"lie at {_metres(layers_m)}",
        "surface": f"follow a slope {span}",
        "volume": f"lie at all heights {span}, and not in layers",
        "column": f"were taken straight up and down, {span}",
    }[layering.shape]
    detail = f"The readings {how}. The level is estimated in three dimensions, from all of them."
    doubts = [
        f"{height_m:z.1f} m is extrapolated: it lies {abs(beyond_m):.1f} m "
        f"{'above the highest' if beyond_m > 0 else 'below the lowest'} height measured."
        for height_m in heights_m
        if (beyond_m := layering.beyond_m(height_m))
    ]
    if doubts:
        doubts.append("The error there may be far greater than that on hidden readings.")
    remedy = f"Measure at or beyond that height, or check its datum, which is: {datum}."
    between = [h for h in heights_m if not (layering.is_measured(h) or layering.beyond_m(h))]
    if layering.shape == "surface":
        doubts.append("Each place was measured at one height, so any other is extrapolated there.")
    elif layering.shape == "column" and maps[0].volume and maps[0].volume.options.heights_m:
        doubts.append("Nothing was measured beside the profiles, so the maps are untested there.")
        remedy = remedy if len(doubts) > 1 else "To map an area, fly lines over it."
    elif between and len(layers_m) == 2:
        doubts.append(
            f"Two layers cannot test the estimate between them, so at {_metres(between)} the error "
            "may be greater than that on hidden passes."
        )
        remedy = remedy if len(doubts) > 1 else "Measure a third height, between the two."
    detail = " ".join([detail, *doubts])
    return finding("heights", "warn" if doubts else "pass", None, detail, remedy)


def of_offsets(maps: Sequence[RadioMap], has_one_source: bool) -> Iterator[Finding]:
    """List the offsets between the flights that some estimated maps rest on, if there are several.

    `has_one_source` says that the maps are of one cell or channel.
    """
    maps = list({id(m.measurements): m for m in maps}.values())  # A volume's share their fit.
    if not (fitted := [m for m in maps if m.offsets]):
        flights = max(len(np.unique(m.measurements.rows.get("sortie", 0))) for m in maps)
        if flights > 1 and not maps[0].measurements.info.column:
            detail = (
                f"The {flights} flights are taken to share one scale. The estimator auto fits an "
                f"offset for each of up to {MAX_FLIGHTS}."
            )
            yield Finding("offsets", "untested", None, detail)
        return
    every = [(m, offset) for m in fitted for offset in m.offsets]
    listed = sorted(every, key=lambda pair: -abs(pair[1].offset_db))[:_LISTED]
    texts = []
    for own, offset in every if len(every) <= _LISTED else listed:
        info = own.measurements.info
        where = [
            "" if has_one_source else info.cell or (info.channels or [""])[0],
            own.height_label if len({m.height_m for m in maps}) > 1 else "",
        ]
        name = " ".join(filter(None, [offset.flight, *where]))
        texts.append(f"{name}: {offset.offset_db:+z.1f} ± {offset.error_db:.1f} dB")
    more = f"; and {len(every) - _LISTED} more in map.json" if len(every) > _LISTED else ""
    detail = (
        "Each flight's offset was fitted and taken out, so the map is on their mean scale. "
        f"{'; '.join(texts)}{more}."
    )
    disagree = any(
        abs(o.offset_db) > max(_DISAGREE_DB, _DISAGREE_ERRORS * o.error_db) for _, o in every
    )
    remedy = (
        "The flights disagree, so the map's absolute level is as much in doubt. Check that they "
        "had the same gains, antennas and transmit power."
    )
    largest_db = abs(listed[0][1].offset_db)
    yield finding("offsets", "warn" if disagree else "pass", largest_db, detail, remedy)


def _metres(heights_m: Iterable[float]) -> str:
    *others, last = [f"{height_m:z.1f}" for height_m in heights_m] or ["no height"]
    return f"{', '.join(others)} and {last} m" if others else f"{last} m"
