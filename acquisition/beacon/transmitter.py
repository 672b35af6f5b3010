"""Transmits the frame over and over."""

import logging
import threading
from functools import partial

import numpy as np

from radiosurvey.acquisition.beacon.settings import BeaconMeasure
from radiosurvey.acquisition.beacon.waveform import frame
from radiosurvey.acquisition.core.errors import InputError, RadioError
from radiosurvey.acquisition.core.hardware import Clock, Hardware
from radiosurvey.acquisition.core.watchdog import notify_alive
from radiosurvey.acquisition.receivers.radio.interface import Tuning
from radiosurvey.acquisition.receivers.usrp.device import OpenUsrp, open_transmitter, uhd_errors
from radiosurvey.acquisition.receivers.usrp.uhd_api import TxStreamer, Uhd, load_uhd
from radiosurvey.acquisition.survey.settings import Survey

_log = logging.getLogger(__name__)
_SEND_S = 0.025
_SEND_TIMEOUT_S = 1.0
_MAX_STALLED_SENDS = 5


def require_transmit_order(survey: Survey) -> float:
    """Return the transmit gain in dB, or refuse: no default may put a signal on the air."""
    settings = survey.part(BeaconMeasure)
    if settings.beacon.gain_db is None or "frequency_hz" not in settings.waveform.model_fields_set:
        raise InputError(
            "Nothing is transmitted until the survey file sets both beacon.gain_db and "
            "waveform.frequency_hz. Choose values that your licence allows."
        )
    return settings.beacon.gain_db


def transmit(hardware: Hardware, survey: Survey, stop: threading.Event) -> int:
    """Transmit until `stop` is set, and return the count of underflows.

    A radio that is absent at the start is an error. One that leaves later is waited for.
    """
    gain_db, settings = require_transmit_order(survey), survey.part(BeaconMeasure)
    uhd, log = load_uhd(hardware), _Log(hardware.clock)
    open_radio = partial(open_transmitter, uhd, settings.beacon, settings.band, gain_db)
    stream: OpenUsrp[TxStreamer] | None = open_radio()
    while not stop.is_set():
        try:
            stream = stream or open_radio()
            log.on_air(stream.tuning)
            _send(uhd, stream.streamer, settings, stop, log)
        except RadioError as error:
            if stream:
                _log.warning("%s Trying again every second.", error)
            stream = None
            hardware.clock.sleep(1.0)
    _log.info("Stopped after %d underflows.", log.underflows)
    return log.underflows


class _Log:
    """Reports new underflows once a second, and a quiet run once a minute."""

    def __init__(self, clock: Clock) -> None:
        self.underflows = self._reported = self._seconds = 0
        self._clock, self._due_ns = clock, 0

    def on_air(self, tuning: Tuning) -> None:
        _log.info("Transmitting at %g MHz, gain %g dB.", tuning.frequency_hz / 1e6, tuning.gain_db)

    def samples_advanced(self) -> None:
        if (now_ns := self._clock.monotonic_ns()) < self._due_ns:
            return
        self._due_ns, self._seconds = now_ns + 1_000_000_000, self._seconds + 1
        notify_alive()
        if self.underflows > self._reported:
            _log.warning("%d underflows so far.", self.underflows)
            self._reported = self.underflows
        elif self._seconds % 60 == 0:
            _log.info("On the air, with %d underflows so far.", self.underflows)


def _send(
    uhd: Uhd, streamer: TxStreamer, settings: BeaconMeasure, stop: threading.Event, log: _Log
) -> None:
    waveform = settings.waveform
    frames = max(1, round(_SEND_S * waveform.sample_rate_hz / waveform.frame_samples))
    buffer = np.tile(frame(waveform, settings.beacon.peak_amplitude), frames)
    metadata, event = uhd.types.TXMetadata(), uhd.types.TXAsyncMetadata()
    codes = uhd.types.TXMetadataEventCode
    sent = stalled = 0
    with uhd_errors("transmitting"):
        while not stop.is_set():
            metadata.start_of_burst = sent == 0
            # A send may be short. The next one resumes there, so the frame stays whole.
            count = streamer.send(buffer[sent % len(buffer) :], metadata, _SEND_TIMEOUT_S)
            sent += count
            stalled = 0 if count else stalled + 1
            if stalled == _MAX_STALLED_SENDS:
                raise RadioError("The radio takes no more samples; check its cable and power.")
            while streamer.recv_async_msg(event, 0.0):
                log.underflows += event.event_code in (codes.underflow, codes.underflow_in_packet)
            if count:
                log.samples_advanced()
        metadata.start_of_burst, metadata.end_of_burst = False, True
        streamer.send(np.zeros((1, 0), np.complex64), metadata, _SEND_TIMEOUT_S)
