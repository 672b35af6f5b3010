"""What the reader of a map must be told about it, for the report and the terminal."""

import numpy as np

from radiosurvey.estimation.maps.holes import hole_label
from radiosurvey.estimation.maps.radio_map import RadioMap


def notes_on(radio_map: RadioMap) -> list[str]:
    """Describe a map's holes and the dips that it discounts, if it has any, in a sentence each."""
    notes = []
    if holes := radio_map.too_weak.sum():
        share = holes / (holes + np.isfinite(radio_map.value_db).sum())
        label = hole_label(radio_map.measurements)
        notes.append(f"{label}: {100 * share:.1f} % of the area, drawn as a grey hole.")
    if radio_map.dropout_share:
        percent = 100 * radio_map.dropout_share
        notes.append(dropout_note(f"{percent:.0f}", f"{radio_map.raised_db:.1f}"))
    return notes


def dropout_note(percent: str, raised_db: str) -> str:
    """Say how many readings a map discounts, and with what effect."""
    return (
        f"Dips in {percent} % of the readings were discounted as dropouts of the instrument, "
        f"which raised the map by {raised_db} dB."
    )
