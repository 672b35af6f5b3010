"""Finds the LTE carriers within one tuning of a radio, for scanning a band."""

import math
from dataclasses import dataclass

import numpy as np

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.core.errors import InputError
from radiosurvey.acquisition.receivers.lte_bands import RASTER_HZ
from radiosurvey.processing.measures.lte.air.broadcast import Mib, read_mibs
from radiosurvey.processing.measures.lte.air.cell import Cell
from radiosurvey.processing.measures.lte.air.conditioning import (
    Block,
    check_tuning,
    condition,
    pieces_of,
)
from radiosurvey.processing.measures.lte.air.following import follow, measure
from radiosurvey.processing.measures.lte.air.oscillator import fit_clock
from radiosurvey.processing.measures.lte.air.search import MAX_OFFSET_HZ, find_cells
from radiosurvey.processing.measures.lte.air.sequences import HALF_BAND_HZ
from radiosurvey.processing.measures.lte.air.table import Outcome, tabulate
from radiosurvey.processing.sets.flags import Flag

_USABLE = 0.9  # Of the sample rate. The radio's filter rolls off beyond it.
_AGREEMENT = 4.0  # In standard errors
_DOPPLER_PPM = 0.3


@dataclass(frozen=True)
class Carrier:
    """An LTE carrier, as a radio with an unknown oscillator error heard it."""

    # The channels of the raster that it may be on, the likeliest first. There is only one if the
    # sample clock's error explains the carrier's, as it does where one crystal drives both.
    frequencies_hz: tuple[float, ...]
    measured_hz: float  # By the radio's own oscillator
    clock_ppm: float  # How much too fast the radio samples
    clock_error_ppm: float  # The standard error of that
    resource_blocks: int  # 0 if no MIB was decoded
    cells: Array  # Rows of `table.CELL_ROW`, strongest first. Offsets are from `frequency_hz`.

    @property
    def frequency_hz(self) -> float:
        """The likeliest channel."""
        return self.frequencies_hz[0]


def scan_step_hz(sample_rate_hz: float) -> float:
    """Return the width in which `find_carriers` finds a carrier's centre: the step of a scan."""
    check_tuning(sample_rate_hz, 0.0)
    return _USABLE * sample_rate_hz - 2 * HALF_BAND_HZ


def find_carriers(samples: Array, sample_rate_hz: float, frequency_hz: float) -> list[Carrier]:
    """Return the carriers heard within half of `scan_step_hz` of the tuned frequency, rising.

    The first 40 ms of the complex samples are searched. Any more refine the clock's error, and so
    the channel. A carrier at the edge may also be found by the next tuning. InputError is raised
    if the samples are too few, constant or not finite.
    """
    width_hz = scan_step_hz(sample_rate_hz)
    windows = math.ceil(width_hz / (2 * MAX_OFFSET_HZ))
    reach_hz = width_hz / 2 - MAX_OFFSET_HZ
    first, *later = pieces_of(samples, sample_rate_hz)
    carriers: list[Carrier] = []
    for offset_hz in np.linspace(-reach_hz, reach_hz, windows).tolist():
        if (block := condition(first, sample_rate_hz, offset_hz)) is None:
            raise InputError(
                f"The samples at {frequency_hz / 1e6:g} MHz are constant, not finite, or shorter "
                "than 6 ms, so they cannot be searched for LTE."
            )
        if not (cells := find_cells(block, [], wide=True)):
            continue
        centre_hz = frequency_hz + offset_hz
        cells = [cell for cell in cells if abs(cell.offset_hz - cells[0].offset_hz) < RASTER_HZ / 2]
        if any(abs(centre_hz + cells[0].offset_hz - c.measured_hz) < RASTER_HZ for c in carriers):
            continue
        more = [condition(piece, sample_rate_hz, offset_hz) for piece in later]
        if carrier := _carrier([block, *filter(None, more)], cells, centre_hz):
            carriers.append(carrier)
    return carriers


def _carrier(blocks: list[Block], cells: list[Cell], centre_hz: float) -> Carrier | None:
    first = measure(blocks[0], cells)
    if not first.heard:
        return None
    mibs: dict[int, Mib] = {}
    clocks = []
    for followed in [first, *(follow(block, first.cells) for block in blocks[1:])]:
        for group in followed.groups:
            mibs |= read_mibs(followed.block, group, group.readings.keys() - mibs.keys())
        for cell in followed.heard:
            fitted, error = fit_clock(followed.block, cell, 3)
            clocks.append((fitted.clock * 1e6, error * 1e6))
    ppms, errors = np.array(clocks).T
    clock_ppm = float(np.average(ppms, weights=errors**-2))
    error_ppm = float(errors.min())  # Echoes that mislead one piece mislead the next.
    measured_hz = centre_hz + first.readings[first.heard[0].pci].offset_hz
    frequencies_hz = _channels(measured_hz, clock_ppm, error_ppm)

    rows = tabulate([Outcome(Flag(0), readings=first.readings)], 0, first.heard, mibs).cells
    rows = rows[np.argsort(-rows["rsrp_dbfs"])]
    rows["offset_hz"] += centre_hz - frequencies_hz[0]
    resource_blocks = next((int(count) for count in rows["resource_blocks"] if count), 0)
    return Carrier(frequencies_hz, measured_hz, clock_ppm, error_ppm, resource_blocks, rows)


def _channels(measured_hz: float, clock_ppm: float, error_ppm: float) -> tuple[float, ...]:
    """The channels that agree with the clock, or else all within reach, the best fit first."""
    expected_hz = measured_hz * (1 + clock_ppm * 1e-6)
    doubt_hz = measured_hz * 1e-6 * (_AGREEMENT * error_ppm + _DOPPLER_PPM)
    channels = RASTER_HZ * (round(measured_hz / RASTER_HZ) + np.arange(-8.0, 9.0))
    near = channels[np.abs(channels - measured_hz) <= MAX_OFFSET_HZ].tolist()
    agreeing = channels[np.abs(channels - expected_hz) <= doubt_hz].tolist()
    return tuple(sorted(agreeing or near, key=lambda hz: abs(hz - expected_hz)))
