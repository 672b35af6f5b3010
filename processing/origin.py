"""What a set's origin tells the code that judges, joins and maps it."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.processing.link.columns import Levels, link_note, own_levels, with_link
from radiosurvey.processing.quality.verdict import Verdict
from radiosurvey.processing.sets.info import Info
from radiosurvey.processing.sets.measurement_set import MeasurementSet


class Origin(ABC):
    """A measure or an import. `kinds.origin_of` gives the one that a set states."""

    columns: ClassVar[tuple[str, ...]] = ()  # What its sets always have, beside the required ones.
    verified: ClassVar[bool] = False  # Each reading was verified, so dips are real fades.
    writes_cells: ClassVar[bool] = False  # `process` also writes a set for each cell.
    has_link: ClassVar[bool] = False  # Its levels can be those of one known transmitter.

    @abstractmethod
    def judge(self, measurements: MeasurementSet) -> Verdict:
        """Run its quality checks."""

    def mark_beacon_off(self, measurements: MeasurementSet) -> MeasurementSet:
        """Flag the rows of a whole flight that were taken while the transmitter was off."""
        return measurements

    def up_to_date(self, measurements: MeasurementSet) -> MeasurementSet:
        """Give a stored set the flags and limits that it would get today."""
        return measurements

    def link_levels(self, measurements: MeasurementSet) -> Levels | None:
        """Return the levels of the set's transmitter alone, if they are known."""
        return own_levels(measurements) if self.has_link else None

    def linked(self, measurements: MeasurementSet) -> MeasurementSet:
        """Give a set its geometry, corrected levels and path loss, as far as they are known."""
        if measurements.info.transmitter_xyz_m is None:
            return measurements
        return with_link(measurements, self.link_levels(measurements))

    def link_note(self, measurements: MeasurementSet) -> str:
        """Say what a set lacks for path loss, and which of its rows are not corrected."""
        return link_note(measurements) if self.has_link else ""

    def unheard(self, measurements: MeasurementSet) -> Array:
        """Mark the rows in which the receiver listened and heard nothing. Maps have holes there."""
        return measurements.below_limit

    def receiver(self, info: Info) -> str:
        """Describe the receiver for a report, if it is known."""
        return ""

    def difference(self, one: Info, other: Info) -> str:
        """Say why two flights of one survey have levels on different scales, if they have."""
        return ""

    def aligned(self, sorties: Sequence[MeasurementSet]) -> Sequence[MeasurementSet]:
        """Give sorties the same columns, so that they can be joined."""
        return sorties

    def cell_sets(self, measurements: MeasurementSet) -> list[MeasurementSet]:
        """Split a set into one for each cell and metric. One that names no cells gives none."""
        return []

    def with_unlisted(self, cells: Sequence[MeasurementSet]) -> Sequence[MeasurementSet]:
        """Add the limits of `cell_sets` to one survey's sets of one metric, stored without them."""
        return cells

    def channel_sets(self, measurements: MeasurementSet) -> list[MeasurementSet]:
        """Split a set into one for each channel. One that names no channels gives none."""
        return []

    def hears_several_cells(self, measurements: MeasurementSet) -> bool:
        """Whether one map of the set would mix transmitters."""
        return False

    def reach_m(self, info: Info, spacing_m: float, usual_m: float) -> float:
        """How far from its readings a map is drawn. `usual_m` follows from their density."""
        return usual_m
