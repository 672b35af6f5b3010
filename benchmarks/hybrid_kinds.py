"""`hybrid` on kinds of map that it has not learned from.

For each kind, a model is trained on all the others, and compared with `auto` on the test patches
of that kind. The models stay in the current folder, and are used again.
The published flights and the ray-traced maps are read from dataset/. Arguments choose kinds.
"""

import sys
from pathlib import Path
from unittest.mock import patch

import radiosurvey
from radiosurvey.api.training_data import simulated_flight
from radiosurvey.estimation.training import hybrid_examples, job

# Each kind's names for `train`, and its studies.
KINDS = {
    "usrp": ((*["usrp"] * 5, "los"), ("usrp-19", "los-19")),
    "4g": (("4g",), ("4g-64", "rsrq-64")),
    "simulator": (("simulated", "simulated-3d"), ("own",)),
    "gudmundson": (("gudmundson",), ("gudmundson",)),
    "ray-traced": (("ray-traced",), ("ray-traced",)),
}
PATCHES = 300
_POOLS = {}


def shared_pool(kind, size, seed, make=hybrid_examples.pool_of):
    """Making a kind's tasks takes longer than learning them, so all models use the same."""
    return _POOLS.setdefault((job.named([kind]), seed), make(kind, size, seed))


def trained_without(left_out):
    if not (path := Path(f"without-{left_out}.safetensors")).exists():
        names = [name for kind, (own, _) in KINDS.items() if kind != left_out for name in own]
        card = radiosurvey.estimator("hybrid").card
        settings = {"batch": card.recipe.batch, "check_every": card.curve[1].step}
        with patch.object(hybrid_examples, "pool_of", shared_pool):
            radiosurvey.train("hybrid", names, path, minutes=600, **settings)
    return path


def report(study, model):
    data = {"test": [*map(simulated_flight, range(6))]} if study == "own" else {}
    data |= {} if study in ("own", "gudmundson") else {"data": "dataset"}
    metrics = ["rmse_g_all" if study in ("gudmundson", "ray-traced") else "rmse"]
    estimators = {"auto": "auto", "left out": f"hybrid={model}"}
    rows = radiosurvey.benchmark(
        study, estimators=estimators, metrics=metrics, patches=PATCHES, **data
    )
    line = "{estimator}: {error_db:.3f} dB, {difference_db:+.3f} "
    line += "({difference_low_db:+.3f} to {difference_high_db:+.3f})"
    for row in rows:
        if row["observations"] == "mean":
            print(f"{study}, {line.format(**row)}", flush=True)


if __name__ == "__main__":
    for kind in sys.argv[1:] or KINDS:
        model = trained_without(kind)
        for study in KINDS[kind][1]:
            report(study, model)
