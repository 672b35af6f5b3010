"""The names, units and meanings of a set's columns."""

import math

import numpy as np

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.receivers.modem.replies import METRICS
from radiosurvey.processing.sets.flags import flag_names
from radiosurvey.processing.sets.info import PATH_GAIN, Info

REQUIRED = ("x_m", "y_m", "z_m", "value_db", "flags")
ATTITUDE = ("roll_deg", "pitch_deg", "yaw_deg")
LEVELS = {metric: f"{metric}_db" for metric in METRICS}
OF_EACH_CELL = ("role", *LEVELS.values())  # These are rows x Info.cells.
_OF_EACH_LTE_CELL = ("cell_error_db", "cell_offset_hz", "cell_limit_db", "cell_flags")  # These too.
# These are rows x Info.subband_hz. The beacon's sub-bands have only the first.
OF_EACH_CHANNEL = (
    "subband_db",
    "subband_error_db",
    "subband_noise_db",
    "subband_occupancy",
    "subband_dc_db",
    "subband_flags",
)
# These are rows x an axis of Info.response_axes. They are too wide for a table.
OF_RESPONSE = {"response": "response_hz", "delay_profile_db": "delay_s"}
_IN_SETS_UNIT = (
    "delay_profile_db",
    "value_db",
    "noise_db",
    "limit_db",
    "corrected_db",
    "corrected_limit_db",
    "unheard_db",
    "cell_limit_db",
    "rsrp_db",
    "rssi_db",
    "subband_db",
    "subband_noise_db",
    "subband_dc_db",
)
_UNITS = {
    "latitude_deg": "degrees_north",
    "longitude_deg": "degrees_east",
}
_SUFFIXES = {"_m_s": "m/s", "_m": "m", "_s": "s", "_deg": "degree", "_db": "dB", "_hz": "Hz"}
MEANINGS = {
    "x_m": "x in the local frame",
    "y_m": "y in the local frame",
    "z_m": "height",
    "value_db": "measured level",
    "flags": "why a row is left out, or how it was repaired",
    "time_s": "time from the first row",
    "latitude_deg": "latitude (WGS84)",
    "longitude_deg": "longitude (WGS84)",
    "accuracy_m": "horizontal error of the position: RMS, or as the log states it",
    "distance_m": "distance from the transmitter, in three dimensions",
    "elevation_deg": "elevation of the receiver, seen from the transmitter",
    "azimuth_deg": "azimuth of the receiver, seen from the transmitter: clockwise from true north",
    "body_azimuth_deg": "azimuth of the transmitter, clockwise from the vehicle's nose",
    "body_elevation_deg": "elevation of the transmitter in the body frame",
    "antenna_gain_db": "gain of both antennas along the line of sight",
    "corrected_db": "level less the gain of both antennas",
    "corrected_limit_db": "upper limit of the level less the gain of both antennas",
    "path_loss_db": "path loss",
    "path_loss_limit_db": "lower limit of the path loss, where the level is too weak to measure",
    "line": "survey line, or 0 if off the survey",
    "std_error_db": "standard error of the level",
    "snr_db": "signal-to-noise ratio",
    "noise_db": "noise power",
    "limit_db": "upper limit of a level too weak to measure",
    "unheard_db": "upper limit of the RSRP of any cell that was not found",
    "cell_error_db": "standard error of each cell's RSRP",
    "cell_offset_hz": "carrier frequency offset of each cell",
    "cell_limit_db": "upper limit of the RSRP of each cell that was not heard",
    "cell_flags": "flags of each cell",
    "mean_delay_s": "mean delay after the first path",
    "delay_spread_s": "RMS delay spread",
    "delay_spread_limit_s": "upper limit of a delay spread that could not be measured",
    "response": "complex frequency response, with the first path at delay 0 and phase 0",
    "delay_profile_db": "power delay profile",
    "offset_hz": "carrier frequency offset",
    "frequency_hz": "centre frequency of the block",
    "subband_db": "level in each sub-band or channel",
    "subband_error_db": "standard error of each channel's level",
    "subband_noise_db": "noise floor in each channel",
    "subband_occupancy": "share of the block in which each channel is in use",
    "subband_dc_db": "DC offset left out of each channel",
    "subband_flags": "flags of each channel",
}


def unit_of(name: str, info: Info) -> str:
    """A column's unit. Counts, flags and names have none."""
    if name in _IN_SETS_UNIT:
        return info.unit
    if name == "response":
        return "sqrt(mW)" if info.unit == "dBm" else "sqrt(FS)"
    by_suffix = (unit for suffix, unit in _SUFFIXES.items() if name.endswith(suffix))
    return _UNITS.get(name) or next(by_suffix, "")


def column_names(name: str, info: Info) -> list[str]:
    """The headings of a column that has one entry for each sub-band or cell. Otherwise none."""
    if info.channels and name in OF_EACH_CHANNEL:
        return [f"{channel} {name}" for channel in info.channels]
    if name == "subband_db":
        return [f"subband_{n + 1}_db" for n in range(len(info.subband_hz or ()))]
    is_of_cells = name in OF_EACH_CELL or name in _OF_EACH_LTE_CELL
    return [f"{cell} {name}" for cell in info.cells or ()] if is_of_cells else []


def plain_columns(rows: dict[str, Array]) -> dict[str, Array]:
    """The columns with the required ones first, and with text decoded."""
    ordered = {name: rows[name] for name in (*REQUIRED[:-1], *rows)}
    return {n: np.char.decode(c, "utf-8") if c.dtype.kind == "S" else c for n, c in ordered.items()}


def tabular(rows: dict[str, Array]) -> dict[str, Array]:
    """The columns that a table can hold."""
    return {name: column for name, column in rows.items() if name not in OF_RESPONSE}


def flat_columns(rows: dict[str, Array], info: Info) -> dict[str, Array]:
    """The columns of a table: one-dimensional, with flags by name, and the unit in each row."""
    columns = dict[str, Array]()
    for name, table in plain_columns(tabular(rows)).items():
        names = column_names(name, info) if table.ndim > 1 else [name]
        columns |= dict(zip(names, table.T if table.ndim > 1 else [table], strict=True))
    columns["flags"] = np.array([flag_names(flags) for flags in rows["flags"].tolist()], object)
    columns |= {} if "path_loss_db" in rows else loss_column(rows["value_db"], info)
    count = len(rows["flags"])
    for name, text in (("cell", info.cell), ("metric", info.metric), ("unit", info.unit)):
        columns |= {name: np.full(count, text, object)} if text and name not in columns else {}
    return columns


def loss_column(value_db: Array, info: Info) -> dict[str, Array]:
    """The column `path_loss_db` that a table of path gains also gets. Other tables get none."""
    return {"path_loss_db": 0 - value_db} if info.metric == PATH_GAIN else {}


def rounding_error_db(step_db: float) -> float:
    """The `std_error_db` of a level that is rounded to some step."""
    return step_db / math.sqrt(12)
