"""Maps any numeric column of a set in place of its level, such as the delay spread.

Estimators expect received levels in dB. So a column is fitted on a scale that behaves like one,
and the estimate is converted back. Only a column that is such a level, or a loss, gets the
transmitter's trend, and no column's dips are discounted as dropouts.
"""

import difflib
import math
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.core.errors import InputError
from radiosurvey.processing.kinds import origin_of
from radiosurvey.processing.sets.columns import MEANINGS, loss_column, tabular, unit_of
from radiosurvey.processing.sets.flags import Flag
from radiosurvey.processing.sets.info import MappedColumn
from radiosurvey.processing.sets.measurement_set import MeasurementSet

_USUAL_SPREAD_DB = 4.0  # Of the levels in a survey. Other units are scaled to it.
_DB_A_NEPER = 10 / math.log(10)


class Kind(NamedTuple):
    """How a column is mapped."""

    label: str = ""  # By default its meaning, or its name.
    unit: str = ""  # In place of seconds
    factor: float = 1.0  # From seconds to that
    limit: str = ""  # The column that bounds it where it is NaN: from above, unless `sign` is -1.
    hole: str = "Below the detection limit"
    sign: int = 0  # 1 for a received level, and -1 for a loss
    least: float = -math.inf
    is_lognormal: bool = False


_KINDS = {
    "delay_spread_s": Kind(
        unit="ns",
        factor=1e9,
        limit="delay_spread_limit_s",
        hole="Only an upper limit, or no beacon",
        is_lognormal=True,
    ),
    "delay_spread_limit_s": Kind("limit of the delay spread", "ns", 1e9, is_lognormal=True),
    "mean_delay_s": Kind("mean excess delay", "ns", 1e9, least=0.0),
    "path_loss_db": Kind(limit="path_loss_limit_db", sign=-1),
    "corrected_db": Kind("corrected level", limit="corrected_limit_db", sign=1),
    "snr_db": Kind("SNR", limit="snr_limit_db", sign=1),
    "rsrp_db": Kind("RSRP", sign=1),
    "clock_error_s": Kind("clock error", "ms", 1e3, least=0.0),
    "lag_s": Kind("lag", "ms", 1e3),
    "std_error_db": Kind(least=0.0),
    "accuracy_m": Kind("position error", least=0.0),
    "distance_m": Kind("distance", least=0.0),
    "elevation_deg": Kind("elevation"),
}
_HOW_TO_GET = {
    **{name: "Process its capture again." for name in _KINDS if "delay" in name},
    **{f"{name}_db": f"Of cells, --metric {name} maps it." for name in ("rsrq", "rssi", "sinr")},
    "path_loss_db": "That needs a calibration, and the transmit power under [link].",
}
_PLACES = ("x_m", "y_m", "z_m", "latitude_deg", "longitude_deg")  # A map's table has its own.
_CIRCULAR = ("yaw_deg", "azimuth_deg", "body_azimuth_deg")


def column_named(measurements: MeasurementSet, word: str | None) -> str | None:
    """Return the column that a user's word names, or None for the level. Refuse any other word."""
    if word is None:
        return None
    columns, source = _numbers(measurements), measurements.info.source
    if (name := word.strip().lower()) == "value_db":
        return None
    if name in _CIRCULAR:
        raise InputError(f"{name} wraps at 360 degrees, so a map of it would be wrong there.")
    if name not in columns:
        alike = difflib.get_close_matches(name, columns, 3, 0.7)
        known = alike or [n for n in columns if n.endswith(("_db", "_s", "_hz"))]
        raise InputError(
            f"{source} has no column {word!r} with one number in each row; it has "
            f"{', '.join(known)}. {_HOW_TO_GET.get(name, '')}".rstrip()
        )
    return name


def is_level(name: str) -> bool:
    """Whether a column is the level or the loss of one transmitter."""
    return bool(_KINDS.get(name, Kind()).sign)


def column_set(measurements: MeasurementSet, name: str) -> MeasurementSet:
    """Return a set with a column in place of its level, and the column's limits as `limit_db`."""
    measurements = measurements.with_limits(origin_of(measurements).unheard(measurements))
    columns, info, kind = _numbers(measurements), measurements.info, _KINDS.get(name, Kind())
    if name == "snr_db" and {"limit_db", "noise_db"} <= columns.keys():
        columns["snr_limit_db"] = columns["limit_db"] - columns["noise_db"]
    values = columns[name] * kind.factor
    limits = columns.get(kind.limit, np.full(len(values), np.nan)) * kind.factor
    has_limit = np.isfinite(limits) | measurements.below_limit
    own = np.select([np.isfinite(values), has_limit], [0, Flag.BELOW_LIMIT], Flag.NO_VALUE)
    flags = np.where(measurements.kept | measurements.below_limit, own, measurements.rows["flags"])
    rows = tabular(measurements.rows) | {"value_db": values, "limit_db": limits}
    if not kind.sign:
        rows.pop("std_error_db", None)
    heading = f"{name.removesuffix('_s')}_{kind.unit}" if kind.unit else name
    column = MappedColumn(
        name=name,
        heading=f"estimated_{name}" if name in _PLACES else heading,
        label=kind.label or MEANINGS.get(name, name),
        hole=kind.hole,
        is_lognormal=kind.is_lognormal,
    )
    mapped = MeasurementSet(rows | {"flags": flags.astype(np.uint32)}, info)
    mapped = mapped.with_info(column=column, unit=kind.unit or unit_of(name, info), metric=None)
    if mapped.kept.any():
        return mapped
    if not np.isfinite(limits := limits[mapped.below_limit]).any():
        raise InputError(f"{info.source} has no value of {name} on the survey.")
    raise InputError(
        f"{info.source} has only limits of {name}, of {np.nanmedian(limits):,.0f} {mapped.unit} in "
        "the median. A wider waveform, or a stronger signal, would measure it."
    )


@dataclass(frozen=True)
class LevelScale:
    """Converts a column to values that vary like levels in dB, and back."""

    kind: Kind
    gain: float

    @classmethod
    def of(cls, measurements: MeasurementSet) -> "LevelScale":
        """The scale for a `column_set`."""
        assert measurements.info.column
        kind = _KINDS.get(measurements.info.column.name, Kind())
        spread = float(measurements.value_db.std())
        is_like_db = measurements.unit.startswith("dB") or kind.is_lognormal or not spread
        return cls(kind, (kind.sign or 1.0) if is_like_db else _USUAL_SPREAD_DB / spread)

    def as_levels(self, measurements: MeasurementSet) -> MeasurementSet:
        """Convert a `column_set`, so that its limits are upper ones."""
        levels = {
            name: 10 * np.log10(values) if self.kind.is_lognormal else self.gain * values
            for name, values in measurements.rows.items()
            if name in ("value_db", "limit_db")
        }
        info = measurements.info
        rows = measurements.rows | levels
        if not self.kind.sign:  # Only a level has an offset for each flight.
            rows.pop("sortie", None)
        return replace(measurements, rows=rows).with_info(
            cell=None, transmitter_xyz_m=info.transmitter_xyz_m if self.kind.sign else None
        )

    def restored(self, mean_db: Array, std_db: Array) -> tuple[Array, Array]:
        """Convert an estimate and its standard deviation back. A lognormal one is its median."""
        if self.kind.is_lognormal:
            median = np.exp(mean_db / _DB_A_NEPER)
            return median, median * std_db / _DB_A_NEPER
        return np.maximum(mean_db / self.gain, self.kind.least), std_db / abs(self.gain)


class ColumnModel:
    """An estimator that was fitted on a `LevelScale`, and predicts in the column's own unit."""

    dropout_share_ = 0.0

    def __init__(self, estimator: Any, scale: LevelScale) -> None:
        self.estimator, self.scale = estimator, scale
        self.uses, self.gives_std = replace(estimator.uses, dropouts=False), estimator.gives_std

    def predict(self, xy: ArrayLike, return_std: bool = False) -> Any:
        """Estimate the column at positions, and if asked its standard deviation."""
        if return_std:
            return self.scale.restored(*self.estimator.predict(xy, return_std=True))
        return self.scale.restored(self.estimator.predict(xy), np.zeros(1))[0]


def _numbers(measurements: MeasurementSet) -> dict[str, Array]:
    """The columns with one number in each row."""
    rows = loss_column(measurements.rows["value_db"], measurements.info) | measurements.rows
    return {n: c for n, c in rows.items() if c.ndim == 1 and c.dtype.kind in "fiu" and n != "flags"}
