"""Finds the LTE carriers of whole bands, and the error of the radio's oscillator."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np
from threadpoolctl import threadpool_limits

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.core.hardware import Hardware
from radiosurvey.acquisition.flight.sweep import CLOCK_KEY, Sweep, bands_to_scan, sweep_rate_hz
from radiosurvey.acquisition.lte.settings import MAX_CARRIERS, MEASURED_HZ
from radiosurvey.acquisition.receivers.lte_bands import RASTER_HZ, LteBand
from radiosurvey.acquisition.receivers.radio.probe import headroom_db, level_dbfs
from radiosurvey.acquisition.survey.settings import Survey
from radiosurvey.processing.measures.lte.air.carriers import Carrier, find_carriers, scan_step_hz

_RESOURCE_BLOCK_HZ = 180e3


@dataclass(frozen=True)
class Found:
    """A carrier, on the channel that fits the oscillator's error best."""

    band: LteBand
    frequency_hz: float
    carrier: Carrier

    @property
    def earfcn(self) -> int:
        """Its channel number."""
        return self.band.earfcn(self.frequency_hz)


@dataclass
class Scan:
    """The carriers that were heard, rising within each band."""

    bands: Sequence[LteBand]
    found: list[Found] = field(default_factory=list)
    clock_error_ppm: float | None = None  # None if no carrier's channel is certain.
    warnings: list[str] = field(default_factory=list)

    def table(self) -> tuple[list[str], list[list[str]]]:
        """Return the headings, and a row of text for each cell. What is unknown is a dash."""
        headings = ["Band", "EARFCN", "MHz", "PCI", "Duplex", "Ports", "Resource blocks"]
        rows = [
            [
                *map(str, (one.band.number, one.earfcn, one.frequency_hz / 1e6, cell["pci"])),
                str(cell["duplex"]).upper(),
                *(str(cell[name] or "-") for name in ("ports", "resource_blocks")),
                *(
                    f"{cell[n]:.1f}".replace("nan", "-")
                    for n in ("rsrp_dbfs", "rsrq_db", "sinr_db")
                ),
            ]
            for one in self.found
            for cell in one.carrier.cells
        ]
        return [*headings, "RSRP dBFS", "RSRQ dB", "SINR dB"], rows

    def survey_lines(self, survey: Survey) -> list[str]:
        """Return the TOML that selects the strongest carriers, and corrects the oscillator."""
        strongest = sorted(self.found, key=lambda one: -np.nan_to_num(_rsrp(one), nan=np.inf))
        # Bands overlap, and a survey names each frequency once.
        earfcns = {one.frequency_hz: one.earfcn for one in reversed(strongest[:MAX_CARRIERS])}
        lines = ["[lte]", f"earfcns = {sorted(earfcns.values())}"]
        if self.clock_error_ppm is not None and CLOCK_KEY in type(survey.receiver).model_fields:
            lines += ["", "[receiver]", f"{CLOCK_KEY} = {self.clock_error_ppm:.2f}"]
        return lines


def _rsrp(found: Found) -> float:
    return float(found.carrier.cells["rsrp_dbfs"][0])


def scan(
    hardware: Hardware, survey: Survey, numbers: Sequence[int], progress: Callable[[int, int], None]
) -> Scan:
    """Scan the bands with some numbers, or else the survey's. `progress` counts tunings."""
    bands = bands_to_scan(survey, numbers)
    sweeps = [Sweep(survey, band, scan_step_hz(sweep_rate_hz(survey))) for band in bands]
    done, total = 0, sum(len(sweep.tunings_hz) for sweep in sweeps)
    heard: list[tuple[LteBand, Carrier]] = []
    clipped = faint = 0
    progress(done, total)
    for sweep in sweeps:
        carriers: list[Carrier] = []
        for tuning_hz, samples in sweep.blocks(hardware):
            clipped += headroom_db(samples) < 1
            faint += level_dbfs(samples) < sweep.radio.min_dbfs
            carriers += new_carriers(samples, sweep.rate_hz, tuning_hz, carriers)
            progress(done := done + 1, total)
        heard += [(sweep.band, carrier) for carrier in carriers]
    result = on_channels(bands, heard)
    if clipped:
        result.warnings.append(f"{clipped} of {total} tunings clipped; lower receiver.gain_db.")
    if faint:
        result.warnings.append(
            f"{faint} of {total} tunings were too faint; raise receiver.gain_db."
        )
    return result


def new_carriers(
    samples: Array, rate_hz: float, tuning_hz: float, known: Iterable[Carrier]
) -> list[Carrier]:
    """Return the carriers in one tuning that overlap none of those known."""
    spans = [(c.measured_hz, _RESOURCE_BLOCK_HZ * max(c.resource_blocks, 6) / 2) for c in known]

    def is_free(hz: float, margin_hz: float) -> bool:
        return all(abs(hz - centre_hz) > half_hz + margin_hz for centre_hz, half_hz in spans)

    if not is_free(tuning_hz, (MEASURED_HZ - scan_step_hz(rate_hz)) / 2) or not np.var(samples):
        return []
    with threadpool_limits(1), np.errstate(all="ignore"):
        return [c for c in find_carriers(samples, rate_hz, tuning_hz) if is_free(c.measured_hz, 0)]


def on_channels(bands: Sequence[LteBand], heard: Sequence[tuple[LteBand, Carrier]]) -> Scan:
    """Take the oscillator's error from the carriers whose channel is sure, and place the others."""
    result, sure = Scan(bands), [c for _, c in heard if len(c.frequencies_hz) == 1]
    if sure:
        errors = [carrier.frequency_hz / carrier.measured_hz - 1 for carrier in sure]
        result.clock_error_ppm = 1e6 * float(np.median(errors))
    for band, carrier in heard:
        frequency_hz = carrier.frequency_hz
        if len(carrier.frequencies_hz) > 1 and result.clock_error_ppm is not None:
            true_hz = carrier.measured_hz * (1 + 1e-6 * result.clock_error_ppm)
            frequency_hz = float(round(true_hz / RASTER_HZ) * RASTER_HZ)
        elif others := [f"{hz / 1e6:g}" for hz in sorted(carrier.frequencies_hz[1:])]:
            result.warnings.append(
                f"The carrier at {frequency_hz / 1e6:g} MHz may be at {' or '.join(others)}: the "
                "sample clock does not show the oscillator's error. Its cells are measured anyway."
            )
        if band.low_hz <= frequency_hz < band.high_hz:
            result.found.append(Found(band, frequency_hz, carrier))
    return result
