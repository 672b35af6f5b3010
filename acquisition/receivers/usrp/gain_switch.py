"""Lowers a USRP's gain for single blocks, and knows which blocks that has touched."""

from collections import deque
from typing import NamedTuple

from radiosurvey.acquisition.core.errors import RadioError
from radiosurvey.acquisition.receivers.usrp.device import OpenUsrp, uhd_errors
from radiosurvey.acquisition.receivers.usrp.uhd_api import RxStreamer

_STEP_DB, _MIN_STEP_DB = 10.0, 3.0
_LOWEST_GAIN_DB = 5.0  # The AD9364's lowest settings all give one gain.
_SETTLE_S = 0.001


class _Change(NamedTuple):
    begun: float  # The radio's time, in samples
    done: float
    step_db: float


class GainSwitch:
    """Lowers the gain for linearity tests, and remembers when each change took place.

    A gain cannot be ordered for a time. It changes at once, whichever burst is under way.
    """

    def __init__(self, stream: OpenUsrp[RxStreamer]) -> None:
        self._stream = stream
        self._changes = deque([_Change(-1, -1, 0.0)], maxlen=16)

    def step_during(self, start: int, end: int) -> float | None:
        """How far the gain was lowered between two ticks, or None if it may have changed."""
        change = next(change for change in reversed(self._changes) if change.begun <= end)
        return change.step_db if change.done < start else None

    def passed(self, start: int, test_is_next: bool) -> None:
        """Restore the gain, or lower it for a test, once the burst from tick `start` is over."""
        last = self._changes[-1]
        step_db = min(_STEP_DB, self._stream.tuning.gain_db - _LOWEST_GAIN_DB)
        if last.done < start and last.step_db:
            self.restore()
        elif last.done < start and test_is_next and step_db >= _MIN_STEP_DB:
            self._lower_by(step_db)

    def restore(self) -> None:
        """Return to the normal gain."""
        if self._changes[-1].step_db and self._lower_by(0.0):
            raise RadioError("The radio did not return to its gain after a linearity test.")

    def _lower_by(self, step_db: float) -> float:
        usrp, tuning = self._stream.usrp, self._stream.tuning
        with uhd_errors("changing its gain"):
            begun_s = usrp.get_time_now().get_real_secs()
            usrp.set_rx_gain(tuning.gain_db - step_db, 0)
            done_s = usrp.get_time_now().get_real_secs() + _SETTLE_S
            step_db = round(tuning.gain_db - usrp.get_rx_gain(0), 2)
        rate_hz = tuning.sample_rate_hz
        self._changes.append(_Change(begun_s * rate_hz, done_s * rate_hz, step_db))
        return step_db
