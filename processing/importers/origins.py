"""The origins of imported sets."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.processing.importers.log_scans import scans_of
from radiosurvey.processing.origin import Origin
from radiosurvey.processing.quality.anomalies import dead_stretches, runs, without_shadows
from radiosurvey.processing.quality.flight import judge_flight
from radiosurvey.processing.quality.readings import (
    of_beacon_loss,
    of_count,
    of_dropouts,
    of_repeats,
)
from radiosurvey.processing.quality.verdict import Verdict
from radiosurvey.processing.sets.flags import BAD_POSITION, Flag
from radiosurvey.processing.sets.info import Info
from radiosurvey.processing.sets.measurement_set import MeasurementSet
from radiosurvey.processing.sets.scans import concatenated, split_by_cell

ROAD_REACH_M = 50.0  # A drive test says little about what lies farther from its road.
_DEAD = np.uint32(Flag.BEACON_OFF | Flag.NO_VALUE)
_LAYER_GAP_M = 1.5
_MIN_UNSERVED_PLACES = 3
_MOST_HEARD = "for the cell heard most, "


class Published(Origin):
    """Levels of one transmitter, from an instrument that is known to store noise as signal."""

    def judge(self, measurements: MeasurementSet) -> Verdict:
        findings = [of_count(measurements, False), of_beacon_loss(measurements)]
        findings += of_repeats(measurements, fail_above=0.2)
        return judge_flight(measurements, [*findings, *of_dropouts(measurements, self.verified)])

    def mark_beacon_off(self, measurements: MeasurementSet) -> MeasurementSet:
        measurements = _without_dead_stretches(measurements)
        rows, flags = measurements.rows, measurements.rows["flags"].copy()
        kept = np.flatnonzero(measurements.kept)
        ordered_m = np.sort(rows["z_m"][kept])
        layer = np.searchsorted(
            ordered_m[:-1][np.diff(ordered_m) > _LAYER_GAP_M], rows["z_m"][kept]
        )
        for own in (kept[layer == number] for number in np.unique(layer)):
            dead, low = dead_stretches(rows["value_db"][own])
            flags[own[without_shadows(dead, low, measurements.all_xy[own])]] |= _DEAD
        return MeasurementSet(rows | {"flags": flags}, measurements.info)

    def up_to_date(self, measurements: MeasurementSet) -> MeasurementSet:
        return self.mark_beacon_off(measurements) if measurements.beacon_off.any() else measurements


class Log(Origin):
    """A table of levels and positions. It may have a column `cell` that names the transmitter.

    Nothing is known of its instrument, so no reading is left out on a guess. Its metric comes
    from a heading, so it has no say in how the levels are judged or whether dips are discounted.
    """

    has_link = True

    def judge(self, measurements: MeasurementSet) -> Verdict:
        series, whose = measurements, ""
        if measurements.kept.any() and self.hears_several_cells(measurements):
            # The cells of one scan share a position and differ in level, which is no fault.
            cell = measurements.rows["cell"]
            names, counts = np.unique(cell[measurements.kept], return_counts=True)
            series, whose = measurements.select(cell == names[counts.argmax()]), _MOST_HEARD
        checks = *of_repeats(series, fail_above=1), *of_dropouts(series, self.verified)
        findings = [replace(check, detail=whose + check.detail) for check in checks]
        return judge_flight(measurements, [of_count(measurements, False), *findings])

    def up_to_date(self, measurements: MeasurementSet) -> MeasurementSet:
        return _without_dead_stretches(measurements)

    def unheard(self, measurements: MeasurementSet) -> Array:
        """The limits, and the stretches in which a phone was on another network or on none."""
        unheard = measurements.below_limit.copy()
        other = measurements.flagged(Flag.NO_SERVICE) & ~measurements.flagged(BAD_POSITION)
        if other.any() and measurements.info.metric not in (None, "rssi"):
            places = measurements.all_xy @ [1, 1j]
            rows = np.flatnonzero(measurements.kept | other)
            if "time_s" in measurements.rows:
                rows = rows[np.argsort(measurements.rows["time_s"][rows], kind="stable")]
            spans = runs(~np.isin(places[rows], places[measurements.kept]))
            long = np.zeros(len(rows), bool)
            for start, stop in spans:
                long[start:stop] = len(np.unique(places[rows[start:stop]])) >= _MIN_UNSERVED_PLACES
            # A scanner lists other networks between its readings, and a phone stays on one a while.
            is_phone = long.sum() > other.sum() / 2
            for start, stop in spans:
                unheard[rows[start:stop]] |= is_phone or long[start]
        return unheard

    def cell_sets(self, measurements: MeasurementSet) -> list[MeasurementSet]:
        if "cell" not in measurements.rows:
            return []
        scans = scans_of(measurements)
        marked = measurements.with_limits(self.unheard(measurements))
        cells = split_by_cell(marked, marked.rows["cell"], scans.number, scans.by_level)
        return [self.linked(cell) for cell in cells]

    def with_unlisted(self, cells: Sequence[MeasurementSet]) -> Sequence[MeasurementSet]:
        return self.cell_sets(concatenated(cells)) or cells

    def hears_several_cells(self, measurements: MeasurementSet) -> bool:
        return "cell" in measurements.rows and scans_of(measurements).several

    def reach_m(self, info: Info, spacing_m: float, usual_m: float) -> float:
        return min(usual_m, max(1.25 * spacing_m, ROAD_REACH_M))


def _without_dead_stretches(measurements: MeasurementSet) -> MeasurementSet:
    """Take the marks of dead stretches off the rows that have them. Their values were kept."""
    flags = measurements.rows["flags"].copy()
    flags[measurements.flagged(Flag.BEACON_OFF)] &= ~_DEAD
    return MeasurementSet(measurements.rows | {"flags": flags}, measurements.info)
