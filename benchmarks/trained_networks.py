"""What becomes of trained models.

python -m benchmarks.trained_networks ship MODEL...      Makes each its network's default weights
python -m benchmarks.trained_networks curves MODEL...    Draws docs/images/learning-curves.png
"""

import sys
from pathlib import Path

from matplotlib.figure import Figure

from radiosurvey.estimation.estimators.networks import storage
from radiosurvey.estimation.estimators.table import network_class

PICTURE = Path(__file__).parents[1] / "docs" / "images" / "learning-curves.png"
_COLUMNS = 4


def ship(models):
    for path in models:
        card, tensors = storage.read_card(path), storage.read_tensors(path)
        is_large = path.stat().st_size > 1e6
        storage.write(network_class(card.recipe.design.name).shipped, card, tensors, is_large)


def curves(models):
    rows = -(-len(models) // _COLUMNS)
    figure = Figure(figsize=(12, 2.6 * rows), layout="constrained")
    for number, path in enumerate(models, 1):
        card, axes = storage.read_card(path), figure.add_subplot(rows, _COLUMNS, number)
        steps = [check.step / 1000 for check in card.curve[1:]]
        axes.plot(steps, [check.training_db for check in card.curve[1:]], label="Training")
        axes.plot(steps, [check.validation_db for check in card.curve[1:]], label="Validation")
        axes.plot(card.best.step / 1000, card.best.validation_db, "ko", label="Kept")
        axes.set(title=path.stem, xlabel="Thousands of steps", ylabel="RMSE (dB)")
        axes.grid(alpha=0.3)
        minutes = card.curve[-1].processor_seconds / 60
        print(f"{path.stem}: {card.curve[-1].step} steps, {minutes:.0f} min, {card.stopped_by}")
    figure.axes[-1].legend()
    figure.savefig(PICTURE, dpi=90)


if __name__ == "__main__":
    {"ship": ship, "curves": curves}[sys.argv[1]]([*map(Path, sys.argv[2:])])
