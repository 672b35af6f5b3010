"""Makes one set from several imported logs."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from radiosurvey.acquisition.core.errors import InputError
from radiosurvey.processing.importers.logs.importer import Imported, middle_frame
from radiosurvey.processing.importers.logs.names import heading
from radiosurvey.processing.sets.info import Info
from radiosurvey.processing.sets.measurement_set import MeasurementSet
from radiosurvey.processing.sets.sorties import stacked

_PAUSE_S = 60.0  # Between logs that have no common clock.


def joined(logs: Sequence[Imported]) -> Imported:
    """Put logs one after another, in one frame. The column `sortie` numbers them from 1."""
    first, *others = (log.measurements for log in logs)
    if not others:
        return logs[0]
    for other in others:
        if why := _difference(first.info, other.info):
            raise InputError(f"{other.info.source} cannot be joined to {first.info.source}: {why}.")
    parts = _on_one_clock(logs)
    whole = stacked(parts).with_info(
        separate_cells=any(part.info.separate_cells for part in parts) or None
    )
    if first.info.frame:
        whole = _in_one_frame(whole)
    notes: dict[str, list[str]] = {}
    for log in logs:
        for note in log.notes:
            notes.setdefault(note, []).append(log.measurements.info.source)
    named = [n if len(of) == len(logs) else f"{', '.join(of)}: {n}" for n, of in notes.items()]
    return Imported(whole, sum((Counter(log.left_out) for log in logs), Counter()), named)


def _difference(one: Info, other: Info) -> str:
    if not {one.origin, other.origin} <= {"log", "cellular_log"}:
        return "only logs are joined, so import flights one by one"
    if (one.unit, one.metric) != (other.unit, other.metric):
        own, first = (f"{info.quantity or 'levels'} in {info.unit}" for info in (other, one))
        return f"it holds {own}, not {first}; see --value and --unit"
    if heading(one.height_datum).key != heading(other.height_datum).key:
        return (
            f"its heights are {other.height_datum}, not {one.height_datum}; if they have one "
            "datum, give the columns one heading"
        )
    if (one.frame is None) != (other.frame is None):
        return "only one of them has latitudes and longitudes"
    if (_mast(one), one.link, one.cell) != (_mast(other), other.link, other.cell):
        return "they were exported with different transmitters or links"
    return ""


def _mast(info: Info) -> list[float] | None:
    """The transmitter's latitude, longitude and height, to a centimetre."""
    if not (info.frame and (xyz := info.transmitter_xyz_m)):
        return None
    return [round(float(value), 7) for value in (*info.frame.to_wgs84(xyz[:2]), xyz[2])]


def _on_one_clock(logs: Sequence[Imported]) -> list[MeasurementSet]:
    """Times count from the earliest log's start. Logs without dates follow one another."""
    dated_s = [log.start_s for log in logs if log.start_s is not None]
    parts, end_s = [], 0.0
    for number, log in enumerate(logs):
        rows = dict(log.measurements.rows)
        if "time_s" in rows:
            start_s = dated_s[number] - min(dated_s) if len(dated_s) == len(logs) else end_s
            rows["time_s"] = rows["time_s"] + start_s
            end_s = np.nanmax(rows["time_s"], initial=end_s) + _PAUSE_S
        parts.append(MeasurementSet(rows, log.measurements.info))
    return parts


def _in_one_frame(whole: MeasurementSet) -> MeasurementSet:
    rows, mast = dict(whole.rows), _mast(whole.info)
    wgs84 = np.column_stack([rows["latitude_deg"], rows["longitude_deg"]])
    wgs84[np.isnan(rows["x_m"])] = np.nan
    frame = middle_frame(wgs84)
    rows["x_m"], rows["y_m"] = frame.to_xy(*wgs84.T).T
    top = mast and (*frame.to_xy(*mast[:2]).tolist(), mast[2])
    return MeasurementSet(rows, whole.info).with_info(frame=frame, transmitter_xyz_m=top)
