"""What becomes of trained models.

python -m benchmarks.trained_networks ship MODEL...      Makes each its network's default weights
python -m benchmarks.trained_networks curves MODEL...    Draws docs/images/learning-curves.png
"""

import sys
from pathlib import Path

from radiosurvey.estimation.estimators.networks import compact, storage
from radiosurvey.estimation.estimators.table import network_class
from radiosurvey.figures.study_plots import learning_figure

PICTURE = Path(__file__).parents[1] / "docs" / "images" / "learning-curves.png"


def ship(models):
    for path in models:
        card, tensors = storage.read_card(path), storage.read_tensors(path)
        if path.stat().st_size > 1e6:
            tensors = compact.packed(tensors)
        storage.write(network_class(card.recipe.design.name).shipped, card, tensors)


def curves(models):
    cards = {path.stem: storage.read_card(path) for path in models}
    learning_figure(cards).savefig(PICTURE, dpi=90)
    for name, card in cards.items():
        last = card.curve[-1]
        print(f"{name}: {last.step} steps, {last.seconds / 60:.0f} min on {card.hardware}")


if __name__ == "__main__":
    {"ship": ship, "curves": curves}[sys.argv[1]]([*map(Path, sys.argv[2:])])
