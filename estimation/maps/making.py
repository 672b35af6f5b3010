"""Turns a measurement set into maps: one for each height, blank where the data says nothing."""

from collections.abc import Sequence
from dataclasses import replace

from radiosurvey.acquisition.core.errors import InputError
from radiosurvey.estimation.maps.canvas import Canvas, TooFewPlacesError, on_one_scale
from radiosurvey.estimation.maps.fitting import MapOptions, discounted, fit_set
from radiosurvey.estimation.maps.hidden_passes import held_out
from radiosurvey.estimation.maps.known_area import known_area
from radiosurvey.estimation.maps.layers import Layering, usable_rows
from radiosurvey.estimation.maps.offsets import offsets_of
from radiosurvey.estimation.maps.radio_map import RadioMap
from radiosurvey.estimation.maps.volume import Volume
from radiosurvey.processing.sets.info import PATH_GAIN
from radiosurvey.processing.sets.measurement_set import MeasurementSet


def make_maps(
    measurements: MeasurementSet, options: MapOptions, like: Layering | None = None
) -> list[RadioMap]:
    """Make a map for each height of a set, or each that is asked for: lowest first, on one scale.

    A height with readings at too few places gets none. A set that fills a volume gets three.
    `like` holds the whole track, where the set is one cell's part of it.
    """
    layering = (like.applied_to if like else Layering.of)(usable_rows(measurements))
    if not (layering.number[layering.measurements.kept] >= 0).any():
        raise TooFewPlacesError(f"{measurements.info.title} was heard only between the layers.")
    if options.heights_m or not layering.has_layers:
        return on_one_scale(Volume(layering, options).maps(), options)
    maps, refusals = [], []
    for layer in layering.layers():
        try:
            maps.append(_make_map(layer, options))
        except TooFewPlacesError as error:
            refusals.append(error)
    if not maps:
        raise refusals[0]
    volume = Volume(layering, options) if len(layering.heights_m) > 1 else None
    return on_one_scale([replace(m, layering=layering, volume=volume) for m in maps], options)


def _make_map(measurements: MeasurementSet, options: MapOptions) -> RadioMap:
    canvas = Canvas.around(measurements, options)
    canvas.require_shown(measurements)
    tested = held_out(measurements, options, canvas.spacing_m)  # Its memory is free for the fit.
    model = fit_set(measurements, options, canvas.spacing_m)
    canvas, value_db, std_db = known_area(canvas, model)
    share, raised_db = discounted(model, canvas.points[canvas.shown], value_db)
    return replace(
        canvas.radio_map(measurements, value_db, std_db, options),
        held_out=tested,
        model=model,
        dropout_share=share,
        raised_db=raised_db,
        offsets=offsets_of(model, measurements),
    )


def refuse_loss_threshold(sets: Sequence[MeasurementSet], threshold_db: float | None) -> None:
    """Refuse a threshold that is written as a path loss, for sets that hold losses negated."""
    if threshold_db is None or sets[0].info.metric != PATH_GAIN:
        return
    if threshold_db > max(part.value_db.max(initial=0) for part in sets):
        raise InputError(
            f"{sets[0].info.source} holds its path losses negated, as path gains. For the "
            f"probability of a loss below {threshold_db:g} dB, pass --threshold {-threshold_db:g}."
        )
