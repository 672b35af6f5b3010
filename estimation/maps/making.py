"""Turns a measurement set into maps: one for each height, blank where the data says nothing."""

from dataclasses import replace

from radiosurvey.estimation.maps.canvas import Canvas, TooFewPlacesError
from radiosurvey.estimation.maps.fitting import MapOptions, discounted, fit_set, predict
from radiosurvey.estimation.maps.hidden_passes import held_out
from radiosurvey.estimation.maps.layers import usable_layers
from radiosurvey.estimation.maps.radio_map import RadioMap
from radiosurvey.processing.sets.measurement_set import MeasurementSet


def make_maps(measurements: MeasurementSet, options: MapOptions) -> list[RadioMap]:
    """Make a map for each height of a set, lowest first.

    A height with readings at too few places gets none.
    """
    maps, refusals = [], []
    for layer in usable_layers(measurements):
        try:
            maps.append(_make_map(layer, options))
        except TooFewPlacesError as error:
            refusals.append(error)
    if not maps:
        raise refusals[0]
    return maps


def _make_map(measurements: MeasurementSet, options: MapOptions) -> RadioMap:
    canvas = Canvas.around(measurements, options)
    canvas.require_shown(measurements)
    model, points = fit_set(measurements, options, canvas.spacing_m), canvas.points[canvas.shown]
    share, raised_db = discounted(model, points)
    return replace(
        canvas.radio_map(measurements, *predict(model, points), options),
        held_out=held_out(measurements, options, canvas.spacing_m),
        model=model,
        dropout_share=share,
        raised_db=raised_db,
    )
