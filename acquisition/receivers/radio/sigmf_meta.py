"""Writes SigMF metadata: a flight's tagged blocks, or one beacon frame."""

import json
from datetime import UTC, timedelta
from pathlib import Path
from typing import Any

import numpy as np

from radiosurvey.acquisition import __version__
from radiosurvey.acquisition.beacon.waveform import frame
from radiosurvey.acquisition.capture.folder import FORMAT_VERSION, META, Capture
from radiosurvey.acquisition.core.files import atomic_output, write_text
from radiosurvey.acquisition.platforms.track import Poses
from radiosurvey.acquisition.survey.settings import Beacon, Waveform


def write_flight_meta(flight: Capture) -> None:
    header, tuning = flight.header, flight.header.tuning
    poses = flight.poses(header.survey.receiver.antenna_offset_m)
    segments = []
    for slot in np.flatnonzero(flight.sample_start >= 0):
        elapsed_s = flight.tick[slot] / tuning.sample_rate_hz - header.started_radio_s
        utc = header.started_utc.astimezone(UTC) + timedelta(seconds=elapsed_s)
        segments.append(
            {
                "core:sample_start": int(flight.sample_start[slot]),
                "core:global_index": int(flight.tick[slot]),
                "core:frequency": tuning.frequency_hz,
                "core:datetime": utc.strftime("%Y-%m-%dT%H:%M:%S.%fZ"),
                "radiosurvey:block": int(slot),
                **_pose_tags(poses, int(slot)),
            }
        )
    fields = {
        **_global("ci16_le", header.survey.waveform),
        "core:hw": f"{tuning.model} {tuning.serial}",
        "radiosurvey:gain_db": tuning.gain_db,
    }
    _write(flight.folder / META, fields, segments)


def save_frame(meta_path: Path, waveform: Waveform, beacon: Beacon) -> None:
    with atomic_output(meta_path.with_suffix(".sigmf-data")) as scratch:
        frame(waveform, beacon.peak_amplitude).astype("<c8").tofile(scratch)
    fields = {**_global("cf32_le", waveform), "core:description": "One frame of the beacon"}
    _write(meta_path, fields, [{"core:sample_start": 0, "core:frequency": waveform.frequency_hz}])


def _pose_tags(poses: Poses, row: int) -> dict[str, Any]:
    tags: dict[str, Any] = {"radiosurvey:fix_type": int(poses.fix_type[row])}
    if np.isfinite(poses.latitude_deg[row]):
        point = [round(poses.longitude_deg[row], 8), round(poses.latitude_deg[row], 8)]
        if np.isfinite(poses.height_ellipsoid_m[row]):
            point.append(round(poses.height_ellipsoid_m[row], 3))
        tags["core:geolocation"] = {"type": "Point", "coordinates": point}
        tags["radiosurvey:attitude_deg"] = poses.attitude_deg[row].round(2).tolist()
    return tags


def _global(datatype: str, waveform: Waveform) -> dict[str, Any]:
    return {
        "core:version": "1.2.6",
        "core:datatype": datatype,
        "core:sample_rate": waveform.sample_rate_hz,
        "core:recorder": f"radiosurvey {__version__}",
        "core:extensions": [
            {"name": "radiosurvey", "version": f"{FORMAT_VERSION}.0.0", "optional": True}
        ],
        "radiosurvey:waveform": waveform.model_dump(),
    }


def _write(path: Path, fields: dict[str, Any], segments: list[dict[str, Any]]) -> None:
    # sigmf-python takes seconds to add this many segments, so the JSON is built here.
    document = {"global": fields, "captures": segments, "annotations": []}
    write_text(path, json.dumps(document, indent=1, allow_nan=False) + "\n")
