"""Scores of the LTE measure against known truth, for its tests and its benchmark."""

from dataclasses import dataclass

import numpy as np

from radiosurvey.processing.measures.lte.air.tracking import read_blocks
from tests.lte_signals import make_blocks


def read(blocks, rate_hz=1.92e6, **options):
    return read_blocks(blocks.__getitem__, len(blocks), rate_hz, **options)


def rows_of(readings, pci):
    return readings.cells[readings.cells["pci"] == pci]


def pcis_of(readings):
    return set(readings.cells["pci"].tolist())


def rms(values):
    """Of the values that are not NaN."""
    values = values[np.isfinite(values)]
    return float(np.sqrt(np.mean(values**2))) if len(values) else np.nan


@dataclass
class Score:
    """One station's readings less its truth, in dB, by block. NaN where there is none."""

    rows: np.ndarray
    rsrp: np.ndarray
    rsrq: np.ndarray
    sinr: np.ndarray
    stated: np.ndarray  # The standard error of its RSRP
    limit: np.ndarray  # Its own, or the block's if it has no row


def scores(stations, radio, count, seed, **options):
    """Read a scene from a cold start. Returns each station's Score, and the false PCIs."""
    blocks, truth = make_blocks(stations, radio, count, seed)
    readings = read(blocks, radio.rate_hz, **options)
    found = []
    for station, (rsrp, rsrq, sinr) in zip(stations, truth.transpose(1, 2, 0), strict=True):
        rows = rows_of(readings, station.pci)
        if len(rows):
            errors = rows["rsrp_dbfs"] - rsrp, rows["rsrq_db"] - rsrq, rows["sinr_db"] - sinr
            found.append(Score(rows, *errors, rows["std_error_db"], rows["limit_dbfs"] - rsrp))
        else:
            nothing = np.full((4, count), np.nan)
            found.append(Score(rows, *nothing, readings.blocks["limit_dbfs"] - rsrp))
    return found, pcis_of(readings) - {station.pci for station in stations}


def mixed_in(host, guest, pci, gain_db):
    """Add one real recording's blocks to another's. Returns a guest cell's RSRP errors in dB."""
    alone = rows_of(read(guest), pci)["rsrp_dbfs"]
    gain = np.float32(10 ** (gain_db / 20))
    mixed = rows_of(read([a + gain * b for a, b in zip(host, guest, strict=True)]), pci)
    return mixed["rsrp_dbfs"] - alone - gain_db if len(mixed) else np.full(len(host), np.nan)


def varied_blocks(samples, count, rng, length=76_800):
    """Overlapping blocks of a short recording, each shifted in frequency so that they differ."""
    for first in rng.integers(len(samples) - length, size=count):
        block = samples[first : first + length]
        spectrum = np.roll(
            np.fft.fft(block - block.mean()), rng.integers(-length // 5, length // 5)
        )
        yield np.fft.ifft(spectrum).astype(np.complex64)
