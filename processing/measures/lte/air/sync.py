"""The synchronisation signals in time: finding a known cell's, searching for any, cancelling."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy import fft

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.processing.measures.lte.air.cell import Cell
from radiosurvey.processing.measures.lte.air.grid import spectra
from radiosurvey.processing.measures.lte.air.numerics import (
    TINY,
    median,
    phasors,
    power_of,
    row_products,
    surprise,
    windows_of,
)
from radiosurvey.processing.measures.lte.air.sequences import (
    BODY,
    HALF_FRAME,
    RATE_HZ,
    SYNC_SUBCARRIERS,
    primary_signal,
    secondary_signals,
    sync_starts,
)

OFFSET_STEP_HZ = 7500.0  # Half way between two, the PSS loses 0.9 dB.
_SIZE = 2048  # Of the FFTs that correlate with the PSS
_LONG_SIZE, _LONG_OVERLAP = 4096, 640  # And with the SSS and PSS together
_TEMPLATE_STEP_HZ = 200.0
_LAYOUTS = ((False, False), (False, True), (True, False), (True, True))  # TDD, extended prefix
_CANCELLED_DELAYS = range(-5, 10)


@dataclass(frozen=True)
class Peak:
    """A place where a PSS may be."""

    score: float
    sector: int  # PCI mod 3
    start: int  # Of its body, in the block's first half frame
    offset_hz: float
    clock: float


def locate(samples: Array, cell: Cell) -> tuple[float, float]:
    """Return where a frame of a known cell most likely starts, and the `surprise` of that peak."""
    steps = round(cell.offset_hz / _TEMPLATE_STEP_HZ)
    templates = _templates(cell.pci, cell.tdd, cell.extended, steps)
    segments = _segment_spectra(_levelled(samples), _LONG_SIZE, _LONG_OVERLAP)
    correlations = fft.ifft(segments * templates[:, None], overwrite_x=True)
    power = power_of(correlations[:, :, :-_LONG_OVERLAP]).reshape(2, -1)
    halves = _half_frames(len(samples) - _LONG_OVERLAP, cell.clock)
    scores = np.zeros((2, HALF_FRAME), np.float32)
    for half, first in enumerate(halves):
        part = power[:: -1 if half % 2 else 1, first : first + HALF_FRAME]
        scores[:, : part.shape[1]] += part
    peak = int(scores.argmax())
    energy = len(halves) * scores.ravel()[peak] / (scores.mean() + TINY)
    half, at = divmod(peak, HALF_FRAME)
    start = at + (half * HALF_FRAME - sync_starts(cell.tdd, cell.extended)[0]) * (1 + cell.clock)
    return start, float(surprise(energy, len(halves)))


def primary_peaks(samples: Array, offsets_hz: Array, clocks: Array, each: int) -> list[Peak]:
    """Return the highest peaks for each PSS and carrier offset, `each` of them, best first."""
    segments = _segment_spectra(_levelled(samples), _SIZE, BODY)
    density = power_of(segments).mean(axis=0)
    segments *= np.minimum(1, 3 * median(density) / (density + TINY))  # Tones count for nothing.
    halves = [_half_frames(len(samples) - BODY, clock) for clock in clocks]
    power = np.zeros(len(samples) + HALF_FRAME + _SIZE, np.float32)
    by_segment = power[: len(segments) * (_SIZE - BODY)].reshape(len(segments), -1)
    scores = np.empty((len(clocks), HALF_FRAME), np.float32)
    peaks = []
    for sector in range(3):
        template = fft.fft(_body(primary_signal(sector)), _SIZE).conj()
        for offset_hz in offsets_hz:
            shifted = np.roll(template, round(offset_hz / RATE_HZ * _SIZE))
            correlations = fft.ifft(segments * shifted, overwrite_x=True)
            np.abs(correlations[:, :-BODY], out=by_segment)
            by_segment *= by_segment
            scores[:] = 0
            for folded, starts in zip(scores, halves, strict=True):
                for first in starts:
                    folded += power[first : first + HALF_FRAME]
            mean = float(scores[0].mean()) + TINY
            for _ in range(each):
                row, at = divmod(int(scores.argmax()), HALF_FRAME)
                score = float(scores[row, at]) / mean
                peaks.append(Peak(score, sector, at, float(offset_hz), float(clocks[row])))
                scores[:, max(at - 8, 0) : at + 9] = 0
    return sorted(peaks, key=lambda peak: -peak.score)


def identify(samples: Array, peak: Peak) -> tuple[float, Cell] | None:
    """Return the cell whose SSS fits best beside a PSS, and a score that noise gives as Exp(1).

    The cell's offset comes from the phase between the two, so in TDD it may be 4 or 4.7 kHz off.
    """
    gaps = np.array([0] + [pss - sss for sss, pss in (sync_starts(*kind) for kind in _LAYOUTS)])
    starts = peak.start + HALF_FRAME * (1 + peak.clock) * np.arange(len(samples) // HALF_FRAME + 1)
    starts = starts[(starts > gaps.max() + 4) & (starts < len(samples) - BODY)]
    if not len(starts):
        return None
    values = spectra(samples, starts - gaps[:, None], peak.offset_hz, 3)[:, :, 5:-5]
    density = power_of(values).mean(axis=(0, 1)) + TINY
    values = values * np.minimum(1, 3 * median(density) / density)
    values /= np.sqrt(power_of(values).mean(axis=2, keepdims=True) + TINY)
    channel = (values[0] * primary_signal(peak.sector).conj()) @ _smoother()
    products = values[1:] * channel.conj()  # (layouts, half frames, 62)
    even, odd = products[:, 0::2].sum(axis=1), products[:, 1::2].sum(axis=1)
    first, second = secondary_signals(peak.sector).transpose(0, 2, 1)
    sums = np.array([even @ first + odd @ second, even @ second + odd @ first])
    scores = power_of(sums) / (power_of(products).sum(axis=(1, 2))[:, None] + TINY)
    half, layout, group = (int(n) for n in np.unravel_index(scores.argmax(), scores.shape))
    tdd, extended = _LAYOUTS[layout]
    turn = float(np.angle(sums[half, layout, group])) / (2 * np.pi)
    in_frame = half * HALF_FRAME + sync_starts(tdd, extended)[1]
    cell = Cell(
        pci=3 * group + peak.sector,
        tdd=tdd,
        extended=extended,
        start=float(starts[0]) - in_frame * (1 + peak.clock),
        offset_hz=peak.offset_hz - turn * RATE_HZ / int(gaps[layout + 1]),
        clock=peak.clock,
    )
    return float(scores[half, layout, group]), cell.started_near(len(samples) / 2)


def without_sync(samples: Array, cells: list[Cell]) -> Array:
    """Return a copy of the samples without these cells' PSS and SSS, echoes included."""
    samples = samples.copy()
    for cell in cells * min(len(cells), 2):  # A second round takes what their overlap left.
        period, prefix = HALF_FRAME * (1 + cell.clock), 32 if cell.extended else 9
        halves = np.arange(-cell.start // period - 1, (len(samples) - cell.start) // period + 1)
        sss, pss = sync_starts(cell.tdd, cell.extended)
        sent = (sss, halves[halves % 2 == 0]), (sss, halves[halves % 2 == 1]), (pss, halves)
        for kind, (at, when) in enumerate(sent):
            echoes = _echoes(cell.pci, prefix, kind)
            first = np.rint(cell.start + when * period + at * (1 + cell.clock)).astype(int)
            first += _CANCELLED_DELAYS[0] - prefix
            first = first[(first >= 0) & (first + len(echoes) <= len(samples))]
            places = first[:, None] + np.arange(len(echoes))
            tuned = echoes * phasors(cell.offset_hz / RATE_HZ * np.arange(len(echoes)))[:, None]
            samples[places] -= samples[places] @ tuned.conj() @ tuned.T
    return samples


def _body(signal: Array) -> Array:
    spectrum = np.zeros(BODY, np.complex64)
    spectrum[SYNC_SUBCARRIERS] = signal
    body: Array = fft.ifft(spectrum)
    return body


def _signals(pci: int) -> tuple[Array, Array, Array]:
    """A cell's SSS in each half of the frame, and its PSS."""
    first, second = secondary_signals(pci % 3)[:, pci // 3]
    return first, second, primary_signal(pci % 3)


@lru_cache(64)
def _templates(pci: int, tdd: bool, extended: bool, offset_steps: int) -> Array:
    """The matched filters of the SSS and PSS together, for each half of the frame."""
    sss, pss = sync_starts(tdd, extended)
    first, second, primary = map(_body, _signals(pci))
    waves = np.zeros((2, _LONG_OVERLAP), np.complex64)
    waves[:, :BODY], waves[:, pss - sss : pss - sss + BODY] = (first, second), primary
    waves *= phasors(offset_steps * _TEMPLATE_STEP_HZ / RATE_HZ * np.arange(_LONG_OVERLAP))
    templates: Array = fft.fft(waves, _LONG_SIZE).conj()
    return templates


@lru_cache(128)
def _echoes(pci: int, prefix: int, kind: int) -> Array:
    """An orthonormal basis for the delayed copies of one of `_signals`."""
    body = _body(_signals(pci)[kind])
    wave, count = np.r_[body[-prefix:], body], len(_CANCELLED_DELAYS)
    copies = np.array([np.pad(wave, (n, count - 1 - n)) for n in range(count)])
    return np.linalg.qr(copies.T)[0].astype(np.complex64)


@lru_cache(1)
def _smoother() -> Array:
    """The Wiener filter across subcarriers, for paths within 3 samples at an SNR of -5 dB."""
    alike = np.sinc(np.subtract.outer(SYNC_SUBCARRIERS, SYNC_SUBCARRIERS) * 6 / BODY)
    return np.linalg.solve(alike + 3 * np.eye(62), alike).astype(np.complex64)


def _levelled(samples: Array) -> Array:
    """Scale the samples to an even power, so that a loud uplink or burst makes no peaks."""
    chunks = samples[: len(samples) // 64 * 64].reshape(-1, 64)
    power = np.convolve(row_products(chunks, chunks), np.ones(3, np.float32), "same")
    gains = 1 / np.sqrt(np.maximum(power, np.sort(power)[len(power) // 8] + TINY))
    levelled: Array = (chunks.view(np.float32) * gains[:, None]).view(np.complex64).ravel()
    return levelled


def _segment_spectra(samples: Array, size: int, overlap: int) -> Array:
    step = size - overlap
    padded = np.zeros(-(-len(samples) // step) * step + overlap, np.complex64)
    padded[: len(samples)] = samples
    segments: Array = fft.fft(windows_of(padded, size)[::step])
    return segments


def _half_frames(length: int, clock: float) -> list[int]:
    """Where the half frames start, counted from the first sample. A mere stub is left out."""
    count = max(1, -(-(length - 256) // HALF_FRAME))
    return [round(half * HALF_FRAME * (1 + clock)) for half in range(count)]
