"""Turns a radio's recording into a set of the LTE cells heard in it."""

from typing import Any

import numpy as np
from pydantic import ValidationError
from scipy.ndimage import maximum_filter1d

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.core.errors import InputError
from radiosurvey.acquisition.lte.settings import BLOCK_S, MEASURED_HZ, Lte, LteMeasure, earfcn_at
from radiosurvey.acquisition.receivers.lte_bands import RASTER_HZ
from radiosurvey.processing.measures.base import Request
from radiosurvey.processing.measures.lte.air.conditioning import SHORTEST_S, check_tuning
from radiosurvey.processing.measures.lte.air.search import MAX_OFFSET_HZ
from radiosurvey.processing.measures.lte.columns import (
    NUMBERS,
    flags_of_cells,
    is_due,
    merged,
    require_room,
    unheard_columns,
)
from radiosurvey.processing.measures.lte.table import ANY_CELL, Tuned, estimate_chunk
from radiosurvey.processing.measures.recording import Recording
from radiosurvey.processing.measures.sampled import Estimator, Readings, SampledSource
from radiosurvey.processing.sets.flags import Flag
from radiosurvey.processing.sets.info import LteCell
from radiosurvey.processing.sets.measurement_set import MeasurementSet

_USABLE_SHARE = 0.8  # Of the rate: how far from the centre a named carrier is looked for.
_PCIS = 504
_LISTED_BLOCKS = 1500  # The table of blocks lists a cell this far from where it was heard.


class LteSource(SampledSource):
    """A recording of LTE carriers: a flight folder of any measure, or plain SigMF."""

    origin, block_s, always_cuts = "lte", BLOCK_S, True

    def estimator(self, request: Request) -> Estimator:
        recording = self.recording
        if not (rate_hz := recording.sample_rate_hz or 0.0) > 0:
            raise InputError(f"{recording.path} lacks core:sample_rate, which `lte` needs.")
        try:
            check_tuning(rate_hz, 0.0)
        except InputError as error:
            raise InputError(f"{recording.path}: {error}") from None
        recording.require_blocks_of(int(np.ceil(SHORTEST_S * rate_hz)))
        # A reference may hold only some of the tunings.
        self._settings = None if request.is_reference else _settings(recording, request)
        self._layout = _layout(recording, self._settings, rate_hz)
        return Estimator(estimate_chunk, (self._layout, rate_hz), self._settings)

    def readings(self, table: Array, block: Array) -> Readings:
        rows = self._of_blocks(table, block)
        named = table["pci"] != ANY_CELL
        keys = table["carrier"].astype(int) * _PCIS + table["pci"]
        # A cell that was found, and then lost to a fault in every block, keeps its column.
        numbers, place = np.unique(keys[named], return_inverse=True)
        if not len(numbers):
            return Readings(rows, {"metric": "rsrp"})
        require_room(len(self.blocks), len(numbers), "Name fewer carriers in a --survey.")
        table, block = table[named], block[named]
        best_known = np.lexsort((-np.nan_to_num(table["evidence"]), table["ports"] == 0, place))
        firsts = best_known[np.unique(place[best_known], return_index=True)[1]]
        cells = merged(self._cell(row) for row in table[firsts])
        due = [
            np.isin(
                rows["frequency_hz"],
                [tuned.tuning_hz for tuned in self._layout if tuned.carrier == carrier],
            )
            for carrier in numbers // _PCIS
        ]
        rows |= unheard_columns(rows, np.column_stack(due))
        for name, in_table in (NUMBERS | {"cell_flags": "flags"}).items():
            rows[name][block, place] = table[in_table]
        names = tuple(cell.name for cell in cells)
        is_strongest = table["power_dbfs"] == rows["value_db"][block]
        rows["cell"][block[is_strongest]] = np.array(names, "S")[place[is_strongest]]
        info: dict[str, Any] = {"metric": "rsrp", "cells": names, "lte_cells": cells}
        return Readings(rows, info, rows["rsrp_db"])

    def _of_blocks(self, table: Array, block: Array) -> dict[str, Array]:
        """Each block's strongest cell, or else the limit that holds for every cell."""
        best, count = self.linearity_levels(table, block), len(self.blocks)
        unheard_db, limit_db = np.full((2, count), np.nan)
        others = table["pci"] == ANY_CELL
        np.fmax.at(unheard_db, block[others], table["limit_dbfs"][others])
        np.fmax.at(limit_db, block, table["limit_dbfs"])
        flags, heard = best["flags"].copy(), np.isfinite(best["power_dbfs"])
        # There is no service only if the blocks around, on the other carriers, have none either.
        tunings = len({tuned.tuning_hz for tuned in self._layout})
        reach = tunings * self.recording.parts if tunings > 1 else 0
        is_silent = flags & Flag.BELOW_LIMIT.value > 0
        told = np.flatnonzero(heard | is_silent | (flags == Flag.CLIPPED.value))
        flags[told[maximum_filter1d(~is_silent[told], 2 * reach + 1) == 0]] |= Flag.NO_SERVICE.value
        return {
            "value_db": best["power_dbfs"],
            "std_error_db": best["std_error_db"],
            "limit_db": np.where(is_silent, limit_db, np.nan),
            "unheard_db": unheard_db,
            "flags": flags,
            "frequency_hz": self.recording.frequency_hz,
            "cell": np.zeros(count, "S24"),
        }

    def _cell(self, row: Array) -> LteCell:
        carrier_hz = next(t.carrier_hz for t in self._layout if t.carrier == row["carrier"])
        return LteCell(
            earfcn=earfcn_at(carrier_hz, str(row["duplex"]), self._settings),
            frequency_hz=carrier_hz,
            **{name: row[name].item() for name in _IDENTITY},
        )

    def block_table(self, flight: MeasurementSet) -> dict[str, Array]:
        rows, cells = flight.rows, flight.info.lte_cells or ()
        if not cells:
            rows = rows | unheard_columns(rows, np.zeros((len(flight.kept), 0), bool))
        block, place = np.nonzero(_listed(rows))

        def of_cells(name: str) -> Array:
            return np.array([getattr(cell, name) or "" for cell in cells], object)[place]

        numbers = {
            in_table.replace("power", "rsrp"): rows[name][block, place].astype(float)
            for name, in_table in NUMBERS.items()
        }
        if self.offset_db is not None:
            for name in [name for name in numbers if name.endswith("_dbfs")]:
                numbers[name.replace("_dbfs", "_dbm")] = numbers[name].copy()
                numbers[name] -= self.offset_db[block]
        return {
            "block": block,
            "pci": np.array([cell.pci for cell in cells], int)[place],
            "duplex": of_cells("duplex"),
            **{name: column.round(4) for name, column in numbers.items()},
            "ports": of_cells("ports"),
            "resource_blocks": of_cells("resource_blocks"),
            "cell": of_cells("name"),
            "flags": self.flag_column(flags_of_cells(rows, block, place)),
        }

    def note(self, flight: MeasurementSet) -> str:
        if self._settings or flight.info.cells:
            return ""
        return (
            f"no LTE cell was found within {MAX_OFFSET_HZ / 1e3:g} kHz of the tuned frequency. If "
            "the carrier lies beside it, name it under [lte] in a --survey."
        )


_IDENTITY = ("pci", "duplex", "extended_prefix", "ports", "resource_blocks")


def _listed(rows: dict[str, Array]) -> Array:
    """Which blocks and cells get a row in the table: not those that a drive left far behind."""
    heard = np.isfinite(rows["cell_offset_hz"])
    near = maximum_filter1d(heard, 2 * _LISTED_BLOCKS + 1, axis=0) | ~heard.any(axis=0)
    listed: Array = near & is_due(rows["cell_flags"])
    return listed


def _settings(recording: Recording, request: Request) -> Lte | None:
    """The survey's carriers, else those that our own SigMF file states."""
    if isinstance(request.settings, LteMeasure):
        return request.settings.lte
    if (stated := recording.fields.get("radiosurvey:lte")) is None:
        return None
    try:
        return LteMeasure.model_validate({"lte": stated}).lte
    except ValidationError:
        raise InputError(f"{recording.path}: radiosurvey:lte is damaged.") from None


def _layout(recording: Recording, settings: Lte | None, rate_hz: float) -> tuple[Tuned, ...]:
    """Where each carrier is measured, rising. Without settings, each tuning is on one."""
    tunings_hz = np.unique(recording.frequency_hz).tolist()
    if settings is None:  # A recorder may state the frequency that its tuner really reached.
        nearest_hz = [float(round(hz / RASTER_HZ) * RASTER_HZ) for hz in tunings_hz]
        carriers_hz = sorted(set(nearest_hz))
        pairs = zip(nearest_hz, tunings_hz, strict=True)
        return tuple(Tuned(carriers_hz.index(hz), hz, tuning_hz) for hz, tuning_hz in pairs)
    reach_hz, layout = (_USABLE_SHARE * rate_hz - MEASURED_HZ) / 2, []
    for number, carrier_hz in enumerate(sorted(settings.carriers_hz)):
        layout += [
            Tuned(number, carrier_hz, t) for t in tunings_hz if abs(t - carrier_hz) <= reach_hz
        ]
        is_own = recording.flight and recording.flight.header.survey.measure.scale == settings
        if not (is_own or any(tuned.carrier == number for tuned in layout)):
            nearest = min(tunings_hz, key=lambda hz: abs(hz - carrier_hz))
            raise InputError(
                f"{recording.path} does not hold the survey's carrier at {carrier_hz / 1e6:g} MHz: "
                f"its tuning of {nearest / 1e6:g} MHz reaches {reach_hz / 1e6:.3g} each way."
            )
    return tuple(layout)
