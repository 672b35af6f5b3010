"""Writes the files of `propagation`."""

import json
from pathlib import Path
from typing import Any

from radiosurvey.acquisition.core.files import write_text
from radiosurvey.acquisition.outputs.output import Files, begins_with
from radiosurvey.estimation.propagation.analysis import Analysis
from radiosurvey.estimation.propagation.intervals import Estimate
from radiosurvey.figures.pages import render
from radiosurvey.figures.pictures import rendered
from radiosurvey.figures.propagation.findings import findings_of, scaled
from radiosurvey.figures.propagation.plots import FIGURES
from radiosurvey.figures.propagation.tables import FORMAT, as_json, label_of, table_rows
from radiosurvey.figures.style import FigureStyle, figure_files
from radiosurvey.processing.sets.tables import write_csv

_COMMAND, _PAGE_DPI = "propagation", 130
_TABLES = {"propagation.csv": "fits", "elevation.csv": "elevation", "spacing.csv": "spacing"}
# The rows of the table for a paper: each number's heading, format and factor.
_FOR_PAPER = {
    "path_loss_exponent": ("Exponent, floating intercept", ".2f", 1),
    "intercept_db": ("Intercept at 1 m (dB)", ".1f", 1),
    "close_in_exponent": ("Exponent, close-in", ".2f", 1),
    "beyond_free_space_db": ("Loss beyond free space (dB)", ".1f", 1),
    "scatter_db": ("Scatter about the fit (dB)", ".1f", 1),
    "shadowing_db": ("Shadowing (dB)", ".1f", 1),
    "decorrelation_m": ("Decorrelation distance (m)", ".1f", 1),
    "fast_fading_db": ("Fast fading (dB)", ".1f", 1),
    "k_factor_db": ("K-factor (dB)", ".1f", 1),
    "delay_spread_s": ("Median delay spread (ns)", ".0f", 1e9),
}
PROPAGATION_FILES = (
    Files(r"report\.html", begins_with(r"(?s)<!DOCTYPE html>.*<title>Propagation: ", 500)),
    Files(r"propagation\.json", begins_with(rf'\{{\s*"format": "{FORMAT}"')),
    Files(r"propagation\.csv", begins_with("height,height_m,readings,below_limit,path_loss_exp")),
    Files(r"table\.csv", begins_with(r"Value \(90 % interval\),")),
    Files(r"elevation\.csv", begins_with("height_m,elevation_deg,distance_m,readings,level_db,")),
    Files(r"spacing\.csv", begins_with("height_m,every,spacing_m,passes,error_db,")),
    *figure_files("|".join(FIGURES), _COMMAND),
)


def write_propagation(analysis: Analysis, style: FigureStyle, folder: Path) -> list[str]:
    """Write the figures, tables, JSON and report that the data can give. Return their names."""
    names, pictures = [], {}
    for name, draw in FIGURES.items():
        if figure := draw(analysis):
            names += style.save(figure, folder, name, _COMMAND)
            pictures[name] = rendered(figure, "png", _COMMAND, _PAGE_DPI)
    for name, table in _TABLES.items():
        if rows := table_rows(analysis, table):
            write_csv(folder / name, list(rows[0]), (map(_rounded, row.values()) for row in rows))
            names.append(name)
    heading, *cells = paper_table(analysis)
    write_csv(folder / "table.csv", heading, cells)
    findings = findings_of(analysis)
    content = json.dumps(as_json(analysis, list(map(str, findings))), indent=2, allow_nan=False)
    write_text(folder / "propagation.json", content + "\n")
    page = render(
        "propagation.html",
        analysis=analysis,
        findings=findings,
        heading=heading,
        cells=cells,
        cautions=_cautions(analysis),
        misfits=[(label_of(fit), analysis.misfits_db(n)) for n, fit in enumerate(analysis.fits)],
        pictures=pictures,
    )
    write_text(folder / "report.html", page)
    return [*names, "table.csv", "propagation.json", "report.html"]


def paper_table(analysis: Analysis) -> list[list[str]]:
    """Return a table of texts with a column for each height, and a row for each number given."""
    fits = [*analysis.fits, analysis.whole] if len(analysis.fits) > 1 else analysis.fits
    table = [["Value (90 % interval)", *map(label_of, fits)]]
    table.append(["Readings", *(str(fit.readings) for fit in fits)])
    if analysis.whole.below_limit:
        table.append(["Of them below the limit", *(str(fit.below_limit) for fit in fits)])
    for name, (heading, digits, factor) in _FOR_PAPER.items():
        values = [_cell(scaled(getattr(fit, name), factor), digits) for fit in fits]
        table += [[heading, *values]] if any(values) else []
    plain = [("plain_exponent", "exponent"), ("plain_residual_db", "residual (dB)")]
    for name, heading in plain if analysis.whole.path_loss_exponent.value is not None else []:
        numbers = [getattr(fit, name) for fit in fits]
        values = ["" if number is None else f"{number:.2f}" for number in numbers]
        table.append([f"Plain least squares: {heading}", *values])
    return table


def _cell(estimate: Estimate, digits: str) -> str:
    """A true minus sign reads better in print, and no spreadsheet takes it for a formula."""
    text = ""
    if estimate.value is not None:
        text = format(estimate, digits)
    elif estimate.low is None and estimate.high is not None:
        text = f"under {estimate.high:{digits}}"
    elif estimate.high is None and estimate.low is not None:
        text = f"over {estimate.low:{digits}}"
    return text.replace("-", "\u2212")


def _cautions(analysis: Analysis) -> list[tuple[str, str]]:
    """Why single heights lack a number that the whole set has."""
    return list(
        dict.fromkeys(
            (label_of(fit), getattr(fit, name).note)
            for fit in analysis.fits
            for name in ("path_loss_exponent", "decorrelation_m", "k_factor_db")
            if getattr(fit, name).value is None and getattr(analysis.whole, name).value is not None
        )
    )


def _rounded(value: Any) -> Any:
    return float(f"{value:.5g}") if isinstance(value, float) else value
