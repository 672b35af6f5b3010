"""The origins of imported sets."""

import numpy as np

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.processing.importers.serving import mixes_cells
from radiosurvey.processing.origin import Origin
from radiosurvey.processing.quality.anomalies import dead_stretches
from radiosurvey.processing.quality.flight import judge_flight
from radiosurvey.processing.quality.readings import of_count, of_repeats, of_transmitter
from radiosurvey.processing.quality.verdict import Verdict
from radiosurvey.processing.sets.flags import Flag
from radiosurvey.processing.sets.info import Info
from radiosurvey.processing.sets.measurement_set import MeasurementSet

ROAD_REACH_M = 50.0  # A drive test says little about what lies farther from its road.


class Published(Origin):
    """Levels of one transmitter, from an instrument that stores noise as if it were signal."""

    def judge(self, measurements: MeasurementSet) -> Verdict:
        findings = [of_count(measurements, False), *of_transmitter(measurements, self.verified)]
        return judge_flight(measurements, findings)

    def mark_beacon_off(self, measurements: MeasurementSet) -> MeasurementSet:
        rows, flags = measurements.rows, measurements.rows["flags"].copy()
        for group in self._transmitters(measurements):
            kept = group[measurements.kept[group]]
            dead = kept[dead_stretches(rows["value_db"][kept])]
            flags[dead] |= (Flag.BEACON_OFF | Flag.NO_VALUE).value
        return MeasurementSet(rows | {"flags": flags}, measurements.info)

    def _transmitters(self, measurements: MeasurementSet) -> list[Array]:
        """The indices of each transmitter's rows."""
        return [np.arange(len(measurements.kept))]


class Log(Published):
    """A table of levels and positions. It may have a column `cell` that names the transmitter."""

    def cell_sets(self, measurements: MeasurementSet) -> list[MeasurementSet]:
        if "cell" not in measurements.rows:
            return []
        names = measurements.rows["cell"]
        return [
            measurements.select(group).with_info(cell=names[group[0]].decode() or "unknown")
            for group in self._transmitters(measurements)
            if measurements.kept[group].any()
        ]

    def hears_several_cells(self, measurements: MeasurementSet) -> bool:
        return "cell" in measurements.rows and mixes_cells(measurements)

    def _transmitters(self, measurements: MeasurementSet) -> list[Array]:
        if "cell" not in measurements.rows:
            return super()._transmitters(measurements)
        index = np.unique(measurements.rows["cell"], return_inverse=True)[1]
        return np.split(np.argsort(index, kind="stable"), np.cumsum(np.bincount(index))[:-1])


class CellularLog(Log):
    """A log of RSRP or another cellular metric. It has no beacon to lose, and no dropouts."""

    columns, verified = ("std_error_db",), True

    def judge(self, measurements: MeasurementSet) -> Verdict:
        findings = [of_count(measurements, False), *of_repeats(measurements.xy, fail_above=1)]
        return judge_flight(measurements, findings)

    def mark_beacon_off(self, measurements: MeasurementSet) -> MeasurementSet:
        return measurements

    def reach_m(self, info: Info, spacing_m: float, usual_m: float) -> float:
        return min(usual_m, max(1.25 * spacing_m, ROAD_REACH_M))
