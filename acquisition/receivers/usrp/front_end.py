"""Changes a USRP's frequency and gain between blocks, and knows what each block had."""

import itertools
from collections import deque
from typing import NamedTuple

from radiosurvey.acquisition.core.errors import RadioError
from radiosurvey.acquisition.receivers.radio.schedule import GAIN_CHANGE, RETUNING
from radiosurvey.acquisition.receivers.radio.settings import Band
from radiosurvey.acquisition.receivers.usrp.device import OpenUsrp, uhd_errors
from radiosurvey.acquisition.receivers.usrp.settings import UsrpSettings
from radiosurvey.acquisition.receivers.usrp.uhd_api import RxStreamer, Types

_STEP_DB, _MIN_STEP_DB = 10.0, 3.0
_LOWEST_GAIN_DB = 5.0  # The AD9364's lowest settings all give one gain.
_GAIN_SETTLE_S = 0.001


class Change(NamedTuple):
    """One change of the front end, and its state afterwards."""

    begun: float  # The radio's time, in samples
    done: float
    frequency_hz: float
    step_db: float  # How far the gain is lowered.
    cause: str  # What a block that it overlaps is lost to.


class FrontEnd:
    """Steps the frequency, lowers the gain for linearity tests, and remembers when it did.

    Neither can be ordered for a time. They change at once, whichever burst is under way.
    """

    def __init__(
        self, stream: OpenUsrp[RxStreamer], types: Types, settings: UsrpSettings, band: Band
    ) -> None:
        self._stream, self._types, self._settings = stream, types, settings
        self._frequencies = itertools.cycle(band.frequencies_hz)
        self._changes = deque([Change(-1, -1, next(self._frequencies), 0.0, "")], maxlen=16)
        self._test_is_owed = False  # It fell due while the tuner settled.

    @property
    def frequency_hz(self) -> float:
        """The centre frequency that it was last tuned to."""
        return self._changes[-1].frequency_hz

    def last_change_by(self, tick: int) -> Change:
        """The last change that had begun by a tick."""
        return next(change for change in reversed(self._changes) if change.begun <= tick)

    def passed(self, start: int, is_whole: bool, test_is_next: bool) -> None:
        """Prepare for the next burst, once the one from tick `start` is over."""
        last = self._changes[-1]
        test_is_next, self._test_is_owed = test_is_next or self._test_is_owed, False
        if last.done >= start:
            self._test_is_owed = test_is_next and last.cause == RETUNING
            return
        step_db = min(_STEP_DB, self._stream.tuning.gain_db - _LOWEST_GAIN_DB)
        if last.step_db:
            self.restore()
        elif test_is_next and step_db >= _MIN_STEP_DB:
            self._change(last.frequency_hz, step_db)
        elif is_whole and (frequency_hz := next(self._frequencies)) != last.frequency_hz:
            self._change(frequency_hz, 0.0)

    def restore(self) -> None:
        """Return to the normal gain."""
        if self._changes[-1].step_db:
            self._change(self.frequency_hz, 0.0)

    def _change(self, frequency_hz: float, step_db: float) -> None:
        usrp, tuning, settings = self._stream.usrp, self._stream.tuning, self._settings
        retunes = frequency_hz != self.frequency_hz
        with uhd_errors("retuning" if retunes else "changing its gain"):
            begun_s = usrp.get_time_now().get_real_secs()
            if retunes:
                usrp.set_rx_freq(self._types.TuneRequest(frequency_hz, settings.lo_offset_hz), 0)
            usrp.set_rx_gain(tuning.gain_db - step_db, 0)
            done_s = usrp.get_time_now().get_real_secs()
            lowered_db = round(tuning.gain_db - usrp.get_rx_gain(0), 2)
        if lowered_db and not step_db:
            raise RadioError("The radio did not return to its gain.")
        done_s += settings.settle_s if retunes else _GAIN_SETTLE_S
        rate_hz, cause = tuning.sample_rate_hz, RETUNING if retunes else GAIN_CHANGE
        self._changes.append(
            Change(begun_s * rate_hz, done_s * rate_hz, frequency_hz, lowered_db, cause)
        )
