"""How far a recording's frequencies are off, from the radio's sample rate.

One crystal drives both the tuner and the converter. A radio that streams is timed by the host's
clock, so its count of samples shows how fast that crystal ran.
"""

import math
from typing import NamedTuple

import numpy as np

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.receivers.radio.capture import Capture
from radiosurvey.acquisition.receivers.radio.settings import RadioSettings, radio_settings

_HOST_PPM = 20.0  # Assumed of the host's own crystal. NTP makes it far better, but may be absent.
_MOST_PPM = 250.0  # A count that is further off has lost samples, or has begun anew.
_SPAN_S, _LEAST_SECONDS = 10.0, 6


class TuningError(NamedTuple):
    """How far a radio was tuned too high."""

    ppm: float = 0.0
    within_ppm: float = 0.0  # The truth lies this close to it.


def measured_error(time_s: Array, counted_s: Array) -> TuningError | None:
    """Compare the host's times (N,) of some samples with their counts, divided by the nominal rate.

    It takes the median over spans of about 10 s, so that occasional losses of any length do not
    count. None if too few spans are whole.
    """
    if len(time_s) < _LEAST_SECONDS:
        return None
    span_s = min(_SPAN_S, np.ptp(time_s) / 4)
    # Spans of one length would all round alike, where arrivals come on the ticks of a timer.
    later = np.searchsorted(time_s, time_s + span_s * (0.5 + np.arange(len(time_s)) * 0.618 % 1))
    first, last = np.flatnonzero(later < len(time_s)), later[later < len(time_s)]
    each_ppm = 1e6 * ((counted_s[last] - counted_s[first]) / (time_s[last] - time_s[first]) - 1)
    whole = np.abs(each_ppm) < _MOST_PPM
    # The recorder times each second of a stream afresh, so these are independent.
    if (seconds := len(np.unique(time_s[first[whole]] // 1))) < _LEAST_SECONDS:
        return None
    low, ppm, high = np.percentile(each_ppm[whole], [16, 50, 84])
    error_ppm = (high - low) / 2 / math.sqrt(seconds)
    return TuningError(float(ppm), math.hypot(_HOST_PPM, 3 * error_ppm))


def remaining_error(radio: RadioSettings, measured: TuningError | None) -> TuningError:
    """Return what the survey's own correction has left of an oscillator's error.

    A measurement counts where it is finer than the radio's tolerance, or plainly contradicts it.
    """
    if measured is None:
        return TuningError(0.0, radio.tolerance_ppm)
    ppm, within_ppm = measured.ppm - radio.corrected_ppm, measured.within_ppm
    is_finer = within_ppm < radio.tolerance_ppm
    if abs(ppm) > (within_ppm if is_finer else radio.tolerance_ppm + 2 * within_ppm):
        return TuningError(ppm, within_ppm)
    return TuningError(0.0, min(radio.tolerance_ppm, abs(ppm) + within_ppm))


def tuning_error(flight: Capture) -> TuningError:
    """Return how far a flight's or a walk's blocks were tuned above their stated frequencies."""
    rate_hz, known = flight.header.tuning.sample_rate_hz, flight.counted >= 0
    measured = measured_error(flight.tick[known] / rate_hz, flight.counted[known] / rate_hz)
    return remaining_error(radio_settings(flight.header.survey), measured)
