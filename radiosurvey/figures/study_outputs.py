"""Writes the files of `benchmark`, and the learning curves of `train`."""

import re
from pathlib import Path

from radiosurvey.acquisition.core.files import write_bytes
from radiosurvey.acquisition.outputs.output import Files, begins_with
from radiosurvey.estimation.estimators.networks.card import Card
from radiosurvey.estimation.study.monte_carlo import Row
from radiosurvey.figures.pictures import drawn_by, png
from radiosurvey.figures.study_plots import learning_figure, study_figure
from radiosurvey.figures.style import FigureStyle, figure_files
from radiosurvey.processing.sets.tables import write_csv

_is_table = begins_with(
    r"((.*,)?estimator,metric,observations,error_db,.*,settings|combine,y_m,value_db,ripple_db)\r?\n"
)
# A model or its checkpoint. In a safetensors file, JSON follows eight bytes that give its length.
is_model = begins_with(r'(?s).{8}\{.*"format":"radiosurvey-model"', 20_000_000)


def study_files(study: str) -> list[Files]:
    """Describe a study's table and picture."""
    return [
        Files(re.escape(f"{study}.csv"), _is_table),
        *figure_files(re.escape(study), "benchmark", drawn_by("benchmark", "{}.csv", _is_table)),
    ]


def write_study(study: str, rows: list[Row], folder: Path, style: FigureStyle) -> list[str]:
    """Write a study's figure, and beside it STUDY.csv. Return their names."""
    pictures = style.save(study_figure(study, rows), folder, study, "benchmark")
    if style.file:
        return pictures
    write_csv(folder / f"{study}.csv", list(rows[0]), (row.values() for row in rows))
    return [f"{study}.csv", *pictures]


def model_files(model: Path) -> list[Files]:
    """Describe a model's file, and the picture of its learning curves."""
    return [
        Files(re.escape(model.name), is_model),
        Files(re.escape(f"{model.stem}.png"), drawn_by("train", "{}.safetensors", is_model)),
    ]


def write_learning_curves(model: Path, card: Card) -> None:
    """Write the picture that goes beside a model's file."""
    figure = learning_figure({card.recipe.design.name: card})
    write_bytes(model.with_suffix(".png"), png(figure, "train"))
