"""Reads what every autopilot reports alike: its clock, its GNSS fix and its home."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import Any

import numpy as np
from pyproj import Geod

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.platforms.base import Message
from radiosurvey.acquisition.platforms.mavlink.clock import VehicleClock
from radiosurvey.acquisition.platforms.track import FusedTrack, Samples

ARMED_FLAG = 128  # Of a heartbeat's base mode.


class TrackReader(ABC):
    """Makes a track of one flight's messages. A subclass reads its autopilot's poses."""

    def __init__(self) -> None:
        self._clock = VehicleClock()

    @abstractmethod
    def _add(self, name: str, fields: dict[str, Any], stamp: int) -> None:
        """Take one message. `stamp` numbers its time stamp in the clock, or the one before it."""

    @abstractmethod
    def _samples(self) -> Samples:
        """The poses in all the messages."""

    def track(self, messages: Iterable[Message], earth: Geod) -> FusedTrack:
        """The track on the companion's clock. `earth` is that of the samples' local frame."""
        fixes, geoids_m, homes_m, armed = [], [], [], False
        for message in messages:
            self._clock.add(message)
            fields = message.fields
            match message.name:
                case "GPS_RAW_INT":
                    fixes.append((message.host_ns / 1e9, fields["fix_type"]))
                    if fields["fix_type"] >= 3 and fields.get("alt_ellipsoid"):
                        geoids_m.append((fields["alt_ellipsoid"] - fields["alt"]) / 1e3)
                case "HEARTBEAT":
                    armed = bool(fields["base_mode"] & ARMED_FLAG)
                case "HOME_POSITION" if armed:  # Arming sets home anew.
                    homes_m.append(fields["altitude"] / 1e3)
                case name:
                    self._add(name, fields, max(len(self._clock) - 1, 0))
        geoid_m, home_m = (float(np.median(m or np.nan)) for m in (geoids_m, homes_m))
        return FusedTrack(self._samples(), fixes, earth, geoid_m, home_m)


def in_turn(time_s: Array, rows: Array) -> Array:
    """Keep those of some rows whose times rise. One out of turn would put its pose elsewhere."""
    around_s = np.concatenate([[-np.inf], time_s[rows], [np.inf]])
    rows = rows[(around_s[:-2] < around_s[1:-1]) & (around_s[1:-1] <= around_s[2:])]
    kept: Array = rows[np.unique(time_s[rows], return_index=True)[1]]
    return kept
