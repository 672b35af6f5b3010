"""What holds for all rows of a measurement set."""

from typing import Any

import numpy as np
from pydantic import BaseModel, ConfigDict, InstanceOf, SerializeAsAny

from radiosurvey.acquisition import __version__
from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.core.frame import LocalFrame
from radiosurvey.acquisition.link.settings import Link
from radiosurvey.acquisition.lte.settings import cell_name
from radiosurvey.acquisition.receivers.modem.port import Identity
from radiosurvey.acquisition.receivers.radio.interface import Tuning
from radiosurvey.acquisition.routes.route import Route
from radiosurvey.acquisition.survey.settings import StoredSurvey

PATH_GAIN = "path gain"  # The metric of a log's path losses, which are stored negated.


class CheckLine(BaseModel):
    """What a sortie's first line shows when it is flown again. Errors are standard errors."""

    model_config = ConfigDict(frozen=True)

    source: str
    line: int
    repeatability_db: float  # The scatter of one reading, from the difference of the passes.
    repeatability_error_db: float
    drift_db: float  # The level at the sortie's end, less that at its start.
    drift_error_db: float
    lag_s: float | None = None  # How much older readings are than their positions. Not in a hover.
    lag_error_s: float | None = None


class LteCell(BaseModel):
    """A cell that the measure `lte` has heard."""

    model_config = ConfigDict(frozen=True)

    pci: int
    earfcn: int | None = None  # None off the channels of all bands.
    frequency_hz: float
    duplex: str
    extended_prefix: bool
    ports: int  # This and the next are 0 if its MIB was never decoded.
    resource_blocks: int

    @property
    def name(self) -> str:
        """Its name in `Info.cells`, such as lte-6300-188."""
        return cell_name(self.earfcn, self.frequency_hz, self.pci)


class ResponseAxes(BaseModel):
    """The axes of the columns `response` and `delay_profile_db`."""

    model_config = ConfigDict(frozen=True)

    frequency_hz: float  # Of the unused subcarrier in the middle
    spacing_hz: float
    subcarriers: int
    delay_step_s: float
    first_delay: int  # In steps after the first path
    delays: int

    @property
    def response_hz(self) -> Array:
        """The frequency of each subcarrier."""
        upper = np.arange(1, self.subcarriers // 2 + 1)
        return self.frequency_hz + self.spacing_hz * np.concatenate([-upper[::-1], upper])

    @property
    def delay_s(self) -> Array:
        """Each delay of a profile, after the first path."""
        return self.delay_step_s * (self.first_delay + np.arange(self.delays))


class MappedColumn(BaseModel):
    """The column that stands in for the level, in the set that a map of it rests on."""

    model_config = ConfigDict(frozen=True)

    name: str
    heading: str  # In a map's tables, with the unit that it is mapped in.
    label: str
    hole: str  # What a hole in its map means.
    is_lognormal: bool


class Info(BaseModel):
    """What holds for all rows. Each field is an attribute of the file."""

    model_config = ConfigDict(frozen=True)

    origin: str = "log"  # Which measure or import made the set: a key of `kinds.ORIGINS`.
    source: str  # The name of the capture or file.
    unit: str  # Of value_db and of every other level.
    height_datum: str  # What z_m is measured from.
    software_version: str = __version__
    grid_spacing_m: float | None = None  # Grid points lie at whole multiples of it.
    frame: LocalFrame | None = None
    survey: StoredSurvey | None = None
    as_recorded: dict[str, Any] | None = None  # The values that `process --survey` has corrected.
    route: SerializeAsAny[InstanceOf[Route]] | None = None  # With it, rows have a `line`.
    tuning: Tuning | None = None
    # The oscillator error that `band` has corrected, and how close to it the truth lies.
    tuning_error_ppm: tuple[float, float] | None = None
    recorder: str | None = None  # Of plain SigMF on a track: what it states of its radio.
    modem: Identity | None = None
    metric: str | None = None  # rsrp, rsrq, rssi, sinr, level (of 2G and 3G), or PATH_GAIN.
    cell: str | None = None  # Where all rows are of one.
    separate_cells: bool | None = None  # Of a log: its cells never share a map.
    cells: tuple[str, ...] | None = None  # The columns of a modem's or an `lte` set's levels.
    lte_cells: tuple[LteCell, ...] | None = None  # What is known of each, or of `cell`.
    calibration_db: float | None = None  # What was added to dBFS to give dBm.
    transmitter_xyz_m: tuple[float, float, float] | None = None
    transmitter_channel: str | None = None  # That of `channels` in which it sends.
    link: Link | None = None  # Of a set without a survey, or in place of its survey's.
    subband_hz: tuple[float, ...] | None = None
    subband_width_hz: tuple[float, ...] | None = None
    channels: tuple[str, ...] | None = None  # The sub-bands' names, where they are channels.
    response_axes: ResponseAxes | None = None  # With `process --response`.
    column: MappedColumn | None = None  # With `map --column`: what `value_db` and `unit` are of.
    check_lines: tuple[CheckLine, ...] | None = None  # One for each sortie that flew one.
    fingerprint: str | None = None  # Of the capture and the options that made the set.

    @property
    def noun(self) -> str:
        """What was made to take the readings, such as "flight" or "walk"."""
        return self.survey.platform.name if self.survey else "survey"

    @property
    def quantity(self) -> str:
        """The metric in words for a reader. Empty if the set has none."""
        if self.column:
            return self.column.label
        if self.metric == PATH_GAIN:
            return "path gain (negated path loss)"
        return (self.metric or "").upper()

    @property
    def title(self) -> str:
        """The source, with the cell and metric, or the one channel, if it has them."""
        about = f"{self.cell or ''} {self.quantity}".strip()
        if self.channels and len(self.channels) == 1:
            about = self.channels[0]
        return f"{self.source}: {about}" if about else self.source
