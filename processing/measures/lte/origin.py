"""The quality checks of a set of LTE cells, and the set for each of its cells."""

from collections.abc import Iterator, Sequence
from typing import ClassVar

import numpy as np
from scipy.spatial import KDTree

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.core.findings import Finding, finding, grade
from radiosurvey.acquisition.lte.settings import LteMeasure
from radiosurvey.acquisition.receivers.radio.settings import radio_settings
from radiosurvey.processing.measures.lte.columns import (
    OF_CELLS,
    flags_of_cells,
    is_due,
    with_same_cells,
)
from radiosurvey.processing.measures.modem.origin import judge_cell
from radiosurvey.processing.measures.radio_origin import RadioOrigin, stepping_receiver
from radiosurvey.processing.quality.readings import of_repeats, on_survey, share_of
from radiosurvey.processing.quality.verdict import Verdict
from radiosurvey.processing.sets.columns import LEVELS, unit_of
from radiosurvey.processing.sets.flags import NO_POWER, Flag
from radiosurvey.processing.sets.info import Info
from radiosurvey.processing.sets.measurement_set import MeasurementSet

_AROUND_M = 150.0  # A cell's set holds its limits this far from its readings.
_OF_FLIGHT = ("cell", "unheard_db", *OF_CELLS)


class LteFlight(RadioOrigin):
    """One row for each block, with its strongest cell's RSRP and a column for every cell."""

    columns: ClassVar[tuple[str, ...]] = ("block", "std_error_db", "frequency_hz", "unheard_db")
    writes_cells = True

    def of_signal(self, measurements: MeasurementSet) -> Iterator[Finding]:
        yield from of_repeats(measurements, fail_above=np.inf)
        yield _of_cells(measurements)
        read = on_survey(measurements) & ~measurements.flagged(NO_POWER)
        if share := share_of(measurements.flagged(Flag.DECLIPPED)[read]):
            yield finding(
                "light_clipping",
                grade(share, 0.05, 1),
                share,
                f"{share:.1%} of the readings clipped a little",
                "Their RSRP is corrected, but a high SINR is left out. Lower receiver.gain_db.",
            )
        if (survey := measurements.info.survey) and isinstance(survey.measure, LteMeasure):
            yield from survey.measure.findings(radio_settings(survey))

    def receiver(self, info: Info) -> str:
        return stepping_receiver(info)

    def aligned(self, sorties: Sequence[MeasurementSet]) -> Sequence[MeasurementSet]:
        return with_same_cells(sorties)

    def cell_sets(self, measurements: MeasurementSet) -> list[MeasurementSet]:
        owner = _owners_of_holes(measurements)
        return [
            part
            for place, name in enumerate(measurements.info.cells or ())
            for part in _of_cell(measurements, place, owner == name.encode())
        ]

    def hears_several_cells(self, measurements: MeasurementSet) -> bool:
        return True


class LteCellSet(RadioOrigin):
    """One metric of one cell: its readings, and upper limits where it was not heard."""

    columns: ClassVar[tuple[str, ...]] = ("block",)

    def of_signal(self, measurements: MeasurementSet) -> Iterator[Finding]:
        yield from ()

    def judge(self, measurements: MeasurementSet) -> Verdict:
        return judge_cell(measurements)

    def receiver(self, info: Info) -> str:
        return stepping_receiver(info)


def _of_cells(flight: MeasurementSet) -> Finding:
    """Check that each tuning had a cell for most of the way."""
    tuned_hz, silent = flight.rows["frequency_hz"], flight.flagged(Flag.BELOW_LIMIT)
    listened = on_survey(flight) & (silent | ~flight.flagged(NO_POWER))
    shares = {hz: share_of(~silent[listened & (tuned_hz == hz)]) for hz in np.unique(tuned_hz)}
    worst = sorted(shares.items(), key=lambda item: item[1])
    listed = ", ".join(f"{share:.1%} at {hz / 1e6:g} MHz" for hz, share in worst[:4])
    return finding(
        "cells",
        grade(1 - worst[0][1], 0.5, 1),
        worst[0][1],
        f"{len(flight.info.cells or ())} heard; blocks with a cell: {listed}",
        "Maps have holes there. If the network has none, check the antenna and the carriers.",
    )


def _owners_of_holes(flight: MeasurementSet) -> Array:
    """For each row without service, the strongest cell of the nearest reading, however far."""
    owner, holes = np.zeros_like(flight.rows["cell"]), flight.below_limit & flight.no_service
    if flight.kept.any():
        nearest = KDTree(flight.xy).query(flight.all_xy[holes])[1]
        owner[holes] = flight.rows["cell"][flight.kept][nearest]
    return owner


def _of_cell(flight: MeasurementSet, place: int, owned: Array) -> Iterator[MeasurementSet]:
    """Yield a set for each metric in which a cell has a reading."""
    whole, info = flight.rows, flight.info
    assert info.cells and info.lte_cells
    wanted, placed = np.isfinite(whole["rsrp_db"][:, place]), ~flight.flagged(Flag.NO_POSE)
    tree = KDTree(flight.all_xy[wanted & placed])
    wanted[placed] = tree.query(flight.all_xy[placed], distance_upper_bound=_AROUND_M)[0] < np.inf
    index = np.flatnonzero((wanted | owned) & is_due(whole["cell_flags"][:, place]))
    shared = {name: column[index] for name, column in whole.items() if name not in _OF_FLIGHT}
    for metric, column in LEVELS.items():
        flags, value_db = flags_of_cells(whole, index, place), whole[column][index, place]
        flags[np.isnan(value_db) & (flags & NO_POWER == 0)] |= Flag.NO_VALUE.value
        limit_db = whole["cell_limit_db"][index, place].astype(float)
        rows = shared | {
            "value_db": value_db.astype(float),
            "flags": flags,
            "limit_db": limit_db if metric == "rsrp" else np.full(len(index), np.nan),
            "std_error_db": whole["cell_error_db"][index, place].astype(float),
            "offset_hz": whole["cell_offset_hz"][index, place].astype(float),
        }
        if metric == "rssi":  # The RSRP's error dominates RSRQ and SINR, and is no part of this.
            del rows["std_error_db"]
        part = MeasurementSet(rows, info).with_info(
            origin="lte_cell",
            cell=info.cells[place],
            cells=None,
            lte_cells=info.lte_cells[place : place + 1],
            metric=metric,
            unit=unit_of(column, info),
        )
        if part.kept.any():
            yield part
