"""Names and colours the holes of a map: where the receiver listened, and heard nothing."""

from radiosurvey.processing.sets.flags import Flag
from radiosurvey.processing.sets.measurement_set import MeasurementSet

HOLE_COLOUR = "#b0b0b0"


def hole_label(measurements: MeasurementSet) -> str:
    """Say what a hole in the map of a set is."""
    info, unserved = measurements.info, measurements.flagged(Flag.NO_SERVICE)
    if info.column:
        return info.column.hole
    if info.cell and (measurements.below_limit & ~unserved).any():
        return "Not heard"
    if (measurements.below_limit & unserved).any():
        return "No cell heard" if info.lte_cells else "No service on this technology"
    return "Below the detection limit" if info.metric in (None, "rssi") else "No service"
