"""Joins a capture's block table with its poses, and sorties with each other."""

import numpy as np

from radiosurvey.acquisition.beacon.settings import Waveform
from radiosurvey.acquisition.beacon.waveform import pilot_subcarriers
from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.core.frame import LocalFrame
from radiosurvey.acquisition.platforms.track import Poses
from radiosurvey.acquisition.survey.settings import Survey
from radiosurvey.processing.measures.beacon.blocks import Source
from radiosurvey.processing.measures.beacon.power.block import subband_edges
from radiosurvey.processing.measures.beacon.saturation import screened
from radiosurvey.processing.positions.check_line import with_check_line
from radiosurvey.processing.positions.placing import sorted_onto_lines
from radiosurvey.processing.sets.flags import Flag
from radiosurvey.processing.sets.measurement_set import Info, MeasurementSet

_LEVELS = {"value_db": "power_dbfs", "noise_db": "noise_dbfs", "limit_db": "limit_dbfs"}
ABOVE_TAKEOFF = "above the take-off point"


def assemble(
    source: Source, table: Array, calibration_db: float | None, fingerprint: str
) -> MeasurementSet:
    table, of_tests = screened(table, source.blocks)
    rows = {name: table[column] + (calibration_db or 0) for name, column in _LEVELS.items()}
    rows |= {name: table[name].copy() for name in ("std_error_db", "snr_db", "offset_hz", "flags")}
    rows |= {"block": np.arange(len(table)), **of_tests}
    subbands = table["subband_dbfs"].shape[1]
    if subbands:
        rows["subband_db"] = table["subband_dbfs"] + np.float32(calibration_db or 0)

    flight, survey = source.flight, source.survey
    frame: LocalFrame | None
    if flight and survey and source.has_poses:
        frame, datum = LocalFrame.of(survey.area), ABOVE_TAKEOFF
        poses = flight.poses(survey.receiver.antenna_offset_m)
        rows = located(rows, poses, flight.middle_radio_s - flight.middle_radio_s[0], survey)
        rows["lost_to"] = np.array(flight.lost_to, "S16")
        rows["lost_to"][rows["flags"] & Flag.LOST.value == 0] = b""
    elif source.geolocations is not None:
        frame, datum = _geolocate(rows, source.geolocations, survey), "above the WGS84 ellipsoid"
    else:
        frame, datum = None, "none"
        rows |= {name: np.full(len(table), np.nan) for name in ("x_m", "y_m", "z_m")}
        rows["flags"] |= Flag.NO_POSE.value
    info = Info(
        source=source.path.resolve().name,
        unit="dBFS" if calibration_db is None else "dBm",
        height_datum=datum,
        grid_spacing_m=survey.area.line_spacing_m if survey else None,
        frame=frame,
        survey=survey if "line" in rows else None,
        tuning=flight.header.tuning if flight else None,
        calibration_db=calibration_db,
        transmitter_xyz_m=_transmitter(survey) if flight and survey else None,
        subband_hz=_subband_hz(source.waveform, subbands) if subbands else None,
        subband_width_hz=_subband_width_hz(source.waveform, subbands) if subbands else None,
        fingerprint=fingerprint,
    )
    return with_check_line(MeasurementSet(rows, info))


def located(
    rows: dict[str, Array], poses: Poses, time_s: Array, survey: Survey
) -> dict[str, Array]:
    """The rows with their poses in the survey's frame, their lines and their position flags."""
    frame = LocalFrame.of(survey.area)
    rows = {**rows, "time_s": time_s, "z_m": poses.height_above_home_m}
    rows["x_m"], rows["y_m"] = frame.to_xy(poses.latitude_deg, poses.longitude_deg).T
    rows["vx_m_s"], rows["vy_m_s"] = frame.rotate(poses.velocity_ned_m_s[:, [1, 0]]).T
    rows["roll_deg"], rows["pitch_deg"], rows["yaw_deg"] = poses.attitude_deg.T
    for name in (
        "latitude_deg",
        "longitude_deg",
        "height_amsl_m",
        "height_ellipsoid_m",
        "fix_type",
        "clock_error_s",
    ):
        rows[name] = getattr(poses, name)
    rows["one_way_clock"], rows["lag_s"] = poses.one_way, np.zeros(len(time_s))
    return sorted_onto_lines(rows, survey)


def _geolocate(rows: dict[str, Array], geolocations: Array, survey: Survey | None) -> LocalFrame:
    """Add the positions that another recorder tagged its blocks with, and return their frame."""
    longitude_deg, latitude_deg, rows["z_m"] = geolocations.T
    known = np.isfinite(latitude_deg) & np.isfinite(longitude_deg)
    frame = LocalFrame(float(latitude_deg[known][0]), float(longitude_deg[known][0]))
    if survey:
        frame = LocalFrame.of(survey.area)
    rows["x_m"], rows["y_m"] = frame.to_xy(latitude_deg, longitude_deg).T
    rows.update(latitude_deg=latitude_deg, longitude_deg=longitude_deg)
    rows["flags"][~known] |= Flag.NO_POSE.value
    return frame


def _transmitter(survey: Survey) -> tuple[float, float, float] | None:
    top = beacon_xyz(survey)
    return None if top is None else (top[0], top[1], top[2])


def _subband_hz(waveform: Waveform, subbands: int) -> tuple[float, ...]:
    offsets_hz = pilot_subcarriers(waveform) * waveform.sample_rate_hz / waveform.subcarriers
    bands = np.split(offsets_hz, subband_edges(len(offsets_hz), subbands)[1:-1])
    return tuple(waveform.frequency_hz + float(band.mean()) for band in bands)


def _subband_width_hz(waveform: Waveform, subbands: int) -> tuple[float, ...]:
    counts = np.diff(subband_edges(waveform.used_subcarriers, subbands))
    return tuple(counts * waveform.sample_rate_hz / waveform.subcarriers)
