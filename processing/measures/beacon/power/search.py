"""Finds the beacon's carrier and frame timing, and decides whether it is there at all."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import fft

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.processing.measures.beacon.power.reference import (
    MAX_OSCILLATOR_ERROR,
    Reference,
    median,
    phasors,
    power_of,
    rotation,
)

# Scores are energies in units of the noise. The best timing of Gaussian noise scores about 17,
# and 22 once in 100 blocks. Real interference has a longer tail.
DETECTION = 36.0
_CLUSTER = 8  # Paths within this many samples are scored together.
_ECHO = 12.0  # The score of a single delay that counts as an echo when the window is placed.
_WEAK_SHARE = 0.12  # About -9 dB SNR.
_BACK_OFF = 8
_GROUP, _CAP = 32, 4.0
_SEARCH_SAMPLES = 110_000  # A longer block adds more hypotheses than it is worth.
_CANDIDATES = 4


@dataclass(frozen=True)
class Timing:
    """The best frame timing in a block. `score` is its energy in units of the noise."""

    score: float
    start: int  # Where a frame begins, in the middle of the block, for the FFT window's purposes.
    strongest: int  # The strongest path's delay after `start`.
    weak: bool  # Whether the beacon is known to be a small part of the block's power.


def find_timing(aligned: Array, reference: Reference, extra_hz: float = 0.0) -> Timing:
    """Fold a block over the frame and correlate at every timing.

    The block's carrier must have been removed, but for `extra_hz`, which is at most a few
    times the inverse of the block's length.
    """
    length = reference.frame
    frames, rest = divmod(len(aligned), length)
    turns = phasors(-reference.cycles(extra_hz) * length * np.arange(frames + 1))
    folded = turns[:frames] @ aligned[: frames * length].reshape(frames, length)
    folded[:rest] += turns[frames] * aligned[frames * length :]

    # What repeats with the frame gains power in the fold, whatever its paths.
    gain = np.vdot(folded, folded).real / max(np.vdot(aligned, aligned).real, 1e-30)
    weak = bool(frames >= 2 and gain - 1 < _WEAK_SHARE * (len(aligned) / length - 1))

    half = len(reference.lines) // 2
    spectrum = fft.fft(folded, overwrite_x=True)
    lines = _capped(np.concatenate([spectrum[-half:], spectrum[: half + 1]]))
    profile = power_of(fft.ifft(lines * reference.lines_conj, length))
    profile /= max(median(profile[::7]) / np.log(2), 1e-30)

    # Neighbouring delays are correlated, so a path's energy is its sum times the band's share.
    share = len(reference.lines) / length
    clusters = np.concatenate([profile, profile[:_CLUSTER]])
    for width in (1, 2, 4):
        clusters = clusters[:-width] + clusters[width:]
    best = int(clusters.argmax())
    near = np.arange(best, best + _CLUSTER)
    peak = int(near[profile.take(near, mode="wrap").argmax()])
    start = _window_start(profile, peak, reference.prefix)
    return Timing(float(clusters[best]) * share, start % length, peak - start, weak)


def carrier_candidates(samples: Array, reference: Reference, quick: bool) -> list[float]:
    """The likeliest carrier offsets in Hz, from a search over every offset and timing.

    The `quick` search suits a beacon for which `repeats` holds. It tries only the offsets that
    agree with the phase turned through in one frame.
    """
    samples = samples[:_SEARCH_SAMPLES]
    waveform = reference.waveform
    # The padding makes every `stride`-th bin a line of the frame, at half the block's resolution.
    stride = fft.next_fast_len(-(-9 * len(samples) // (5 * reference.frame)))
    size = stride * reference.frame
    step_hz = waveform.sample_rate_hz / size
    reach = int(np.ceil(MAX_OSCILLATOR_ERROR * waveform.frequency_hz / step_hz))
    edge = int(reference.lines[-1]) * stride
    band = fft.fft(samples, size).take(np.arange(-edge - reach, edge + reach + 1), mode="wrap")
    shifted = np.lib.stride_tricks.sliding_window_view(_capped(band, stride), 2 * edge + 1)
    delays = fft.next_fast_len(4 * len(reference.lines) // 3)
    scores, rows = np.zeros(2 * reach + 1), np.arange(2 * reach + 1)
    if quick:
        turn = np.vdot(samples[: -reference.frame], samples[reference.frame :])
        rows = rows[(reach + round(np.angle(turn) / (2 * np.pi) * stride)) % stride :: stride]
    for batch in np.split(rows, range(8, len(rows), 8)):
        lines = np.stack([shifted[row, ::stride] for row in batch]) * reference.lines_conj
        scores[batch] = np.abs(fft.ifft(lines, delays)).max(axis=1)
    offsets_hz = []
    for _ in range(_CANDIDATES):
        best = int(scores.argmax())
        offsets_hz.append((best - reach) * step_hz)
        scores[max(0, best - 1) : best + 2] = 0
    return offsets_hz


def remove_carrier(samples: Array, reference: Reference, offset_hz: float) -> Array:
    """Shift a complex64 block (N,) down by a carrier frequency offset."""
    turned: Array = samples * rotation(-reference.cycles(offset_hz), len(samples))
    return turned


def repeats(samples: Array, reference: Reference) -> bool:
    """Whether the block resembles itself one frame later: a cheap test that needs no carrier."""
    later, earlier = samples[reference.frame :], samples[: -reference.frame]
    energy = float(np.vdot(later, later).real) * float(np.vdot(earlier, earlier).real)
    return float(abs(np.vdot(earlier, later))) ** 2 * len(later) >= 12 * energy


def repeats_limit(samples: Array, reference: Reference) -> float:
    """The beacon power that `repeats` finds at least 99 times in 100."""
    power = float(np.vdot(samples, samples).real) / len(samples)
    return power * min(1.0, 6 / math.sqrt(max(len(samples) - reference.frame, 1)))


def _capped(spectrum: Array, stride: int = 1) -> Array:
    """Turn down, in place, the narrow parts of a spectrum that interference has raised."""
    width = _GROUP * stride
    groups = spectrum[: len(spectrum) // width * width].reshape(-1, width)
    levels = power_of(groups).sum(axis=1)
    typical = median(levels)
    loud = levels > _CAP * typical
    groups[loud] *= np.sqrt(_CAP * typical / levels[loud])[:, None]
    spectrum[groups.size :] = 0
    return spectrum


def _window_start(profile: Array, peak: int, prefix: int) -> int:
    """Place the prefix over as much of the echoes as it can cover, a little before the first."""
    around = profile.take(np.arange(peak - prefix, peak + prefix + 1), mode="wrap")
    echoes = np.where(around >= min(max(_ECHO, 0.01 * around[prefix]), around[prefix]), around, 0)
    total = np.concatenate([[0], np.cumsum(echoes, dtype=float)])
    earliest = int((total[prefix + 1 :] - total[: prefix + 1]).argmax())
    inside = earliest + np.flatnonzero(echoes[earliest : earliest + prefix + 1])
    slack = prefix - int(inside[-1] - inside[0])
    return peak - prefix + int(inside[0]) - min(_BACK_OFF, slack // 2)
