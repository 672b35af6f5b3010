"""The numbers of one run of `map`, as map.json holds them."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np

from radiosurvey.estimation.maps.fitting import MapOptions
from radiosurvey.estimation.maps.radio_map import RadioMap
from radiosurvey.estimation.maps.trust import Score, map_findings
from radiosurvey.processing.sets.measurement_set import MeasurementSet

FORMAT = "radiosurvey-map"


def summary(
    maps: Sequence[RadioMap],
    measurements: MeasurementSet | None,
    options: MapOptions,
    of_cells: Sequence[RadioMap] = (),
) -> dict[str, Any]:
    """Describe maps, and the checks of them. `of_cells` are those behind best-server maps."""
    info, layering = maps[0].measurements.info, maps[0].layering
    return {
        "format": FORMAT,
        "source": info.source,
        "estimator": options.estimator,
        "unit": info.unit,
        "height_datum": info.height_datum,
        "heights": layering and layering.shape,
        "findings": [asdict(each) for each in map_findings(maps, measurements)],
        "maps": [_entry(each) for each in (*maps, *of_cells)],
    }


def _entry(radio_map: RadioMap) -> dict[str, Any]:
    info, score, std_db = radio_map.measurements.info, Score.of(radio_map), radio_map.std_db
    return {
        "cell_or_channel": info.cell or (info.channels or [None])[0],
        "height_m": radio_map.height_m if np.isfinite(radio_map.height_m) else None,
        "from_all_heights": radio_map.is_from_volume,
        "extrapolated": radio_map.is_extrapolated,
        "readings": int(radio_map.measurements.kept.sum()),
        "spacing_m": radio_map.spacing_m,
        "pixel_m": radio_map.pixel_m,
        "area_m2": float(np.isfinite(radio_map.value_db).sum() * radio_map.pixel_m**2),
        "median": float(np.nanmedian(radio_map.value_db)),
        "median_std": None if std_db is None else float(np.nanmedian(std_db)),
        "hidden": score and ("heights" if score.of_heights else "passes"),
        "hidden_rmse": score and score.rmse,
        "hidden_inside_90": score and score.inside_90,
        "offsets": [offset._asdict() for offset in radio_map.offsets],
    }
