"""Measures the channels in single blocks, for the pre-flight check and the live monitor."""

import math

import numpy as np
from threadpoolctl import ThreadpoolController

from radiosurvey.acquisition.band.settings import BandMeasure
from radiosurvey.acquisition.band.tunings import pieces_of
from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.receivers.radio.probe import Levels
from radiosurvey.acquisition.receivers.radio.settings import radio_settings
from radiosurvey.acquisition.survey.settings import Survey
from radiosurvey.processing.measures.band.power import is_steady
from radiosurvey.processing.measures.band.table import DB_PER_SHARE, Layout


class BandProbe:
    """Gives the power of all the channels in a block's tuning together, and their noise.

    Its text names the strongest.
    """

    def __init__(self, survey: Survey) -> None:
        settings = survey.part(BandMeasure).band_power
        radio = settings.sample_rate_hz, settings.usable_share
        pieces = tuple(
            piece
            for number, channel in enumerate(settings.channels)
            for piece in pieces_of(number, channel.span, settings.tunings_hz, *radio)
        )
        self._layout = Layout(pieces, radio[0], radio_settings(survey).oscillator_offset_hz)
        self._names = [channel.name for channel in settings.channels]
        self._threads = ThreadpoolController()

    def __call__(self, samples: Array, frequency_hz: float) -> Levels:
        tunings_hz = (piece.tuning_hz for piece in self._layout.pieces)
        planned_hz = min(tunings_hz, key=lambda hz: abs(hz - frequency_hz))
        if not samples.any():
            return Levels(math.nan, math.nan)
        with self._threads.limit(limits=1):  # Idle BLAS threads spin, and starve the recorder.
            channels = self._layout.measure(samples, planned_hz)[0]
        power, error, noise, occupancy = np.transpose([channel[:4] for channel in channels])
        total, error_db = power.sum(), DB_PER_SHARE * np.linalg.norm(error) / power.sum()
        steady = is_steady(total, noise.sum(), occupancy[power.argmax()], error_db)
        strongest = self._layout.pieces[self._layout.pieces_at(planned_hz)[power.argmax()]]
        text = f"{self._names[strongest.channel]} {10 * math.log10(power.max()):.1f} dBFS"
        return Levels(10 * math.log10(total), 10 * math.log10(noise.sum()), bool(steady), text)
