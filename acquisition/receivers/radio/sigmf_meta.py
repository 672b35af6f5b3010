"""Writes SigMF metadata, which tags each of a flight's blocks with its pose."""

from datetime import UTC, timedelta
from pathlib import Path
from typing import Any

import numpy as np
import sigmf

from radiosurvey.acquisition import __version__
from radiosurvey.acquisition.capture.folder import FORMAT_VERSION
from radiosurvey.acquisition.core.files import write_text
from radiosurvey.acquisition.platforms.track import Poses, Track
from radiosurvey.acquisition.receivers.radio.capture import META, Capture
from radiosurvey.acquisition.receivers.radio.settings import SampledMeasure, sampled_measure


def write_flight_meta(flight: Capture, track: Track) -> None:
    """Write the flight's .sigmf-meta, with one capture segment for each block."""
    header, tuning = flight.header, flight.header.tuning
    poses = flight.poses(track, header.survey.receiver.antenna_offset_m)
    segments = []
    for slot in np.flatnonzero(flight.sample_start >= 0):
        elapsed_s = flight.tick[slot] / tuning.sample_rate_hz - header.started_radio_s
        utc = header.started_utc.astimezone(UTC) + timedelta(seconds=elapsed_s)
        segments.append(
            {
                "core:sample_start": int(flight.sample_start[slot]),
                "core:global_index": int(flight.tick[slot]),
                "core:frequency": float(flight.frequency_hz[slot]),
                "core:datetime": utc.strftime("%Y-%m-%dT%H:%M:%S.%fZ"),
                "radiosurvey:block": int(slot),
                **_pose_tags(poses, int(slot)),
            }
        )
    fields = {
        "core:datatype": "ci16_le",
        "core:hw": f"{tuning.model} {tuning.serial}",
        "radiosurvey:gain_db": tuning.gain_db,
    }
    write_meta(flight.folder / META, sampled_measure(header.survey), fields, segments)


def write_meta(
    path: Path, measure: SampledMeasure, fields: dict[str, Any], segments: list[dict[str, Any]]
) -> None:
    """Write a .sigmf-meta file. `fields` adds to what its global object says of the measure."""
    extension = {"name": "radiosurvey", "version": f"{FORMAT_VERSION}.0.0", "optional": True}
    about = {
        "core:sample_rate": measure.band.sample_rate_hz,
        "core:recorder": f"radiosurvey {__version__}",
        "core:extensions": [extension],
        **measure.sigmf_fields(),
        **fields,
    }
    # Adding thousands of segments one by one would take the library seconds.
    recording = sigmf.SigMFFile({"global": about, "captures": segments, "annotations": []})
    write_text(path, recording.dumps() + "\n")


def _pose_tags(poses: Poses, row: int) -> dict[str, Any]:
    tags: dict[str, Any] = {"radiosurvey:fix_type": int(poses.fix_type[row])}
    if np.isfinite(poses.latitude_deg[row]):
        point = [round(poses.longitude_deg[row], 8), round(poses.latitude_deg[row], 8)]
        if np.isfinite(poses.height_ellipsoid_m[row]):
            point.append(round(poses.height_ellipsoid_m[row], 3))
        tags["core:geolocation"] = {"type": "Point", "coordinates": point}
    if np.isfinite(poses.attitude_deg[row]).all():
        tags["radiosurvey:attitude_deg"] = poses.attitude_deg[row].round(2).tolist()
    return tags
