"""Surveys, captures and sets for tests to work on."""

import json
import lzma
from dataclasses import replace
from datetime import UTC, datetime

import numpy as np
from pymavlink.dialects.v20 import common as mavlink

from radiosurvey.acquisition.beacon.settings import BeaconMeasure
from radiosurvey.acquisition.core.hardware import Hardware
from radiosurvey.acquisition.platforms.base import Message
from radiosurvey.acquisition.receivers.radio.capture import RadioHeader
from radiosurvey.acquisition.receivers.radio.interface import Tuning
from radiosurvey.acquisition.receivers.radio.settings import Band
from radiosurvey.acquisition.routes.kinds import route_of
from radiosurvey.acquisition.survey_file import parse_survey
from radiosurvey.processing.sets.info import Info
from radiosurvey.processing.sets.measurement_set import MeasurementSet


def survey(**sections):
    """Four short lines, short blocks and no check line, so that a simulated flight is quick."""
    table = {
        "area": {"latitude_deg": 47.4, "longitude_deg": 8.5, "lines": 4, "line_length_m": 12},
        "flight": {"check_line": False},
        "waveform": {"frequency_hz": 918e6},
        "beacon": {"gain_db": 68},
        "receiver": {"block_samples": 20_000},
        "vehicle": {},
    }
    return parse_survey({key: {**table[key], **sections.get(key, {})} for key in table})


class SteppingBeacon(BeaconMeasure):
    steps_hz: tuple[float, ...]

    @property
    def band(self):
        return Band(self.steps_hz, self.waveform.sample_rate_hz)


def stepping(survey, steps_hz):
    """The same survey, with a measure that asks for those frequencies."""
    return replace(survey, measure=SteppingBeacon(**dict(survey.measure), steps_hz=steps_hz))


def write_sigmf(path, blocks, datatype="ci16_le", segment=lambda n: {}, **fields):
    """As another recorder would: one capture segment a block."""
    if datatype == "ci16_le":
        np.rint(blocks.view(np.float32) * 32767).astype("<i2").tofile(
            path.with_suffix(".sigmf-data")
        )
    else:
        blocks.astype("<c8").tofile(path.with_suffix(".sigmf-data"))
    captures = [
        {"core:sample_start": n * blocks.shape[1], "core:frequency": 918e6, **segment(n)}
        for n in range(len(blocks))
    ]
    header = {"core:datatype": datatype, "core:sample_rate": 5e6, "core:version": "1.2.5", **fields}
    path.write_text(json.dumps({"global": header, "captures": captures, "annotations": []}))
    return path


def lawnmower_xy(lines=20, length_m=24.0, spacing_m=1.2, step_m=0.27):
    y_m = np.arange(0, length_m, step_m)
    rows = [(n * spacing_m, y) for n in range(lines) for y in (y_m[::-1] if n % 2 else y_m)]
    return np.array(rows)


def make_set(xy, value_db, rows=None, **info):
    columns = {"x_m": xy[:, 0], "y_m": xy[:, 1], "z_m": np.full(len(xy), 7.0), "value_db": value_db}
    columns = {**columns, "flags": np.zeros(len(xy), np.uint32), **(rows or {})}
    return MeasurementSet(
        columns, Info(**{"source": "test", "unit": "dB", "height_datum": "x", **info})
    )


def frames(path):
    """Every frame of a compressed ground station's log, as (Unix seconds, bytes)."""
    raw, at = lzma.decompress(path.read_bytes()), 0
    while at < len(raw):
        end = at + 8 + raw[at + 9] + (12 if raw[at + 8] == 0xFD else 8)
        yield int.from_bytes(raw[at : at + 8], "big") / 1e6, raw[at + 8 : end]
        at = end


def real_exchange(data):
    """Every message of the recorded PX4 1.15.4 exchange, as (Unix seconds, message)."""
    codec, log = mavlink.MAVLink(None), data / "px4/px4-1.15.4-six-lines.tlog.xz"
    return [(stamp_s, codec.decode(bytearray(frame))) for stamp_s, frame in frames(log)]


def as_recorded(exchange):
    """The vehicle's side, as our recorder would keep it, on the clock that sent the TIMESYNCs."""
    asked = [
        (t, m.ts1) for t, m in exchange if m.get_type() == "TIMESYNC" and m.get_srcComponent() != 1
    ]
    to_host_ns = max(ts1 - t * 1e9 for t, ts1 in asked)
    return [
        Message(round(t * 1e9 + to_host_ns), m.get_type(), m.to_dict())
        for t, m in exchange
        if m.get_srcComponent() == 1 and m.get_type() != "PING"  # Those answer another clock.
    ]


def radio_header():
    return RadioHeader(
        software_version="0",
        started_utc=datetime.now(UTC),
        started_radio_s=0,
        tuning=Tuning(5e6, 918e6, 40, "B205mini", "1"),
        survey=survey(),
        route=route_of(survey()),
    )


def hardware_with(uhd):
    """This computer, with another module in the place of UHD's."""
    hardware = Hardware()
    hardware.driver = {"uhd": uhd}.__getitem__
    return hardware


def contents(folder):
    """Everything under a folder, hidden or not: each file's bytes, and None for each folder."""
    return {
        path.relative_to(folder).as_posix(): path.read_bytes() if path.is_file() else None
        for path in folder.rglob("*")
    }


def turned(xy, bearing_deg):
    """The same positions, with their y axis towards a bearing."""
    cos, sin = np.cos(np.radians(bearing_deg)), np.sin(np.radians(bearing_deg))
    return xy @ [[cos, -sin], [sin, cos]]
