"""Finds the beacon's carrier, within the error of a cheap radio's oscillator."""

import math
from collections.abc import Iterator

import numpy as np
from scipy import fft

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.processing.measures.beacon.power.reference import (
    LINE_GROUP,
    Carrier,
    Reference,
    power_of,
)
from radiosurvey.processing.measures.beacon.power.repetition import Repetition, repetition
from radiosurvey.processing.measures.beacon.power.timing import cap, find_timing

SUDDEN_DROP = 0.15  # After a reading falls to this share of the last, it may be of a ghost.
_ZONE = 24e-6  # Oscillator errors are searched in zones this wide, the likeliest first.
_ZONES_A_SIDE = 5  # With the middle one, they reach 132 ppm.
_ACQUISITION = 30.0  # A search over carriers looks thousands of times more than one over timings.
_SEARCH_SAMPLES = 110_000  # A longer block adds more hypotheses than it is worth.
_CANDIDATES = 3
_GHOST_SHARE = 0.03
_BATCH = 8


def find_carrier(
    samples: Array, reference: Reference, repeating: Repetition, near_hz: float, everywhere: bool
) -> Carrier | None:
    """Search complex64 samples over every timing and many carriers.

    A beacon that is seen to repeat is sought at any oscillator error, since its turn in one frame
    rules out most carriers. A weaker one is sought around `near_hz`, or else `everywhere`.
    """
    samples = samples[:_SEARCH_SAMPLES]
    spectrum = _Spectrum(samples, reference)
    zone_hz = _ZONE * reference.waveform.frequency_hz
    zones_hz = [zone_hz * n for n in range(-_ZONES_A_SIDE, _ZONES_A_SIDE + 1)]
    zones_hz.sort(key=lambda hz: abs(hz - near_hz))
    searches: list[tuple[float, float | None]] = []
    if repeating.share:
        searches += [(hz, repeating.frame_turn) for hz in zones_hz]
    searches += [(hz, None) for hz in (zones_hz if everywhere else [near_hz])]
    for middle_hz, frame_turn in searches:
        candidates = spectrum.candidates(middle_hz, zone_hz / 2, frame_turn)
        nats, carrier = max(
            (find_timing(samples, reference, Carrier(hz)).evidence, Carrier(hz))
            for hz in candidates
        )
        if nats < _ACQUISITION:
            continue
        carrier = with_likelier_clock(samples, reference, carrier)
        if not is_ghost(samples, reference, carrier):
            return carrier
    return None


def with_likelier_clock(samples: Array, reference: Reference, carrier: Carrier) -> Carrier:
    """Decide whether the sample clock shares a carrier's error. Only clear evidence changes it."""
    other = carrier._replace(drives_clock=not carrier.drives_clock)
    if abs(reference.clock_error(carrier) - reference.clock_error(other)) * len(samples) < 3:
        return carrier
    ours, others = (find_timing(samples, reference, c, orders=1) for c in (carrier, other))
    is_clear = others.share > 2.5 * ours.share and others.evidence > max(
        ours.evidence, _ACQUISITION
    )
    return other if is_clear else carrier


def is_ghost(samples: Array, reference: Reference, carrier: Carrier) -> bool:
    """Whether what shows at a carrier is a ghost of a beacon at another.

    Each prefix matches its symbol's tail. So the beacon also shows at every multiple of the symbol
    rate from its carrier, 14 dB down or more, and there its neighbours are about as strong. Far
    from the carrier, ghosts are irregular, and only a tiny part of what repeats in the samples.
    """
    rate_hz = reference.waveform.sample_rate_hz / reference.symbol
    below, here, above = (
        find_timing(samples, reference, carrier._replace(offset_hz=carrier.offset_hz + hz))
        for hz in (-rate_hz, 0, rate_hz)
    )
    if here.evidence < 2 * max(below.evidence, above.evidence):
        return True
    return here.share < _GHOST_SHARE * repetition(samples, reference).share


class _Spectrum:
    """One long FFT, padded so that every `stride`-th bin is a line of the frame."""

    def __init__(self, samples: Array, reference: Reference) -> None:
        self._reference = reference
        self._stride = fft.next_fast_len(math.ceil(1.2 * len(samples) / reference.frame))
        self._bins = fft.fft(samples, self._stride * reference.frame)
        self._step_hz = reference.waveform.sample_rate_hz / len(self._bins)

    def candidates(
        self, middle_hz: float, reach_hz: float, frame_turn: float | None
    ) -> Iterator[float]:
        """The likeliest carrier offsets in a zone, in Hz; with `frame_turn`, of those that fit."""
        reference, stride = self._reference, self._stride
        middle, reach = round(middle_hz / self._step_hz), math.ceil(reach_hz / self._step_hz)
        clock_error = reference.clock_error(Carrier(middle_hz))
        shifts = np.arange(middle - reach - stride, middle + reach + stride)
        if frame_turn is not None:
            turn = frame_turn + clock_error * reference.cycles(middle_hz) * reference.frame
            shifts = shifts[(shifts - round(turn * stride)) % stride == 0]
        # The clock error that goes with the zone stretches the spectrum.
        lines = np.rint(reference.lines * stride * (1 + clock_error)).astype(int)
        band = self._bins.take(
            np.arange(lines[0] + shifts[0], lines[-1] + shifts[-1] + 1), mode="wrap"
        )
        cap(band[None], LINE_GROUP * stride)
        lines -= lines[0] + shifts[0]
        scores = np.concatenate(
            [
                self._scores(band, lines, batch)
                for batch in np.split(shifts, range(_BATCH, len(shifts), _BATCH))
            ]
        )
        for _ in range(_CANDIDATES):
            best = shifts[scores.argmax()]
            scores[np.abs(shifts - best) <= 1] = 0
            yield float(best * self._step_hz)

    def _scores(self, band: Array, lines: Array, shifts: Array) -> Array:
        reference = self._reference
        padded = np.zeros((len(shifts), reference.delay_count), np.complex64)
        for row, shift in zip(padded, shifts, strict=True):
            np.multiply(band.take(lines + shift), reference.lines_conj, out=row[: len(lines)])
        profiles = power_of(fft.ifft(padded, overwrite_x=True))
        scores: Array = (profiles[:, 1:] + profiles[:, :-1]).max(axis=1)
        return scores
