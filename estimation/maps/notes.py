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
        notes.append(
            f"Dips in {100 * radio_map.dropout_share:.0f} % of the readings were discounted as "
            f"dropouts of the instrument, which raised the map by {radio_map.raised_db:.1f} dB."
        )
    return notes
