"""The numbers of an analysis, as tables and as JSON."""

from dataclasses import fields
from typing import Any

from radiosurvey.acquisition import __version__
from radiosurvey.estimation.propagation.analysis import Analysis
from radiosurvey.estimation.propagation.fits import ChannelFit
from radiosurvey.estimation.propagation.intervals import CONFIDENCE, Estimate

FORMAT = "radiosurvey-propagation"
Row = dict[str, Any]


def table_rows(analysis: Analysis, name: str) -> list[Row]:
    """Return the table "fits", "elevation" or "spacing". Each interval takes two more columns."""
    if name == "fits":
        fits = [*analysis.fits, analysis.whole] if len(analysis.fits) > 1 else analysis.fits
        return [{"height": label_of(fit), **_flat(fit)} for fit in fits]
    return [
        {"height_m": fit.height_m, **_flat(part)}
        for fit, height in zip(analysis.fits, analysis.heights, strict=True)
        for part in (height.elevations if name == "elevation" else height.thinnings)
    ]


def label_of(fit: ChannelFit) -> str:
    """Name a fit by its height, or as "all"."""
    return "all" if fit.height_m is None else f"{round(fit.height_m, 1) + 0:g} m"


def as_json(analysis: Analysis, findings: list[str]) -> Row:
    """Return the content of propagation.json. The whole set's numbers are at its top level."""
    heights = [
        {
            **_nested(fit),
            "misfit_db": analysis.misfits_db(index),
            "elevation": [_nested(band) for band in height.elevations],
            "spacing": [_nested(thinning) for thinning in height.thinnings],
        }
        for index, (fit, height) in enumerate(zip(analysis.fits, analysis.heights, strict=True))
    ]
    return {
        "format": FORMAT,
        "software_version": __version__,
        "source": analysis.info.title,
        "column": analysis.column,
        "unit": "dB" if analysis.site.is_absolute else analysis.info.unit,
        "is_path_loss": analysis.site.is_absolute,
        "frequency_hz": analysis.site.frequency_hz,
        "confidence": CONFIDENCE,
        **_nested(analysis.whole),
        "findings": findings,
        "notes": analysis.notes,
        "heights": heights,
    }


def _flat(record: Any) -> Row:
    row: Row = {}
    for name, value in ((field.name, getattr(record, field.name)) for field in fields(record)):
        if isinstance(value, Estimate):
            row |= {name: value.value, f"{name}_low": value.low, f"{name}_high": value.high}
        else:
            row[name] = value
    return row


def _nested(record: Any) -> Row:
    row: Row = {}
    for name, value in ((field.name, getattr(record, field.name)) for field in fields(record)):
        if isinstance(value, Estimate):
            row |= {name: value.value, f"{name}_interval": [value.low, value.high]}
            row |= {f"{name}_note": value.note} if value.note else {}
        else:
            row[name] = value
    return row
