"""The claims of Teganya and Romero (arXiv 2005.05964) that no study of `benchmark` covers.

    python -m benchmarks.autoencoder_claims lead POWER_MODEL URBAN_MODEL
    python -m benchmarks.autoencoder_claims transfer POWER_MODEL
    python -m benchmarks.autoencoder_claims spectra URBAN_MODEL
    python -m benchmarks.autoencoder_claims designs [NAME]...
    python -m benchmarks.autoencoder_claims code POWER_MODEL
    python -m benchmarks.autoencoder_claims time POWER_MODEL BASES_MODEL

lead      The autoencoder beside the rivals as the authors set them, beside tuned kriging, and on
          Gudmundson's maps beside an oracle
transfer  Trains on few ray-traced maps, afresh and from the model of Gudmundson's maps
spectra   Maps spectra in the ray-traced streets, with one network for all frequencies
designs   Trains other depths, PReLU and a dense code, and keeps the models in this folder
code      Decodes random codes, and compares the maps with true ones. It draws some in code.png.
time      Seconds for one map

The ray-traced maps are read from dataset/.
"""

import sys
import time
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
import torch
from matplotlib.figure import Figure
from scipy.spatial.distance import cdist
from scipy.special import logsumexp, softmax
from sklearn.base import BaseEstimator
from sklearn.kernel_ridge import KernelRidge
from sklearn.neighbors import KNeighborsRegressor
from torch import nn

import radiosurvey
from radiosurvey.estimation.estimators.base import one_thread
from radiosurvey.estimation.estimators.networks import convolutions
from radiosurvey.estimation.study import experiments, gudmundson
from radiosurvey.estimation.study.gudmundson import POINTS, Gudmundson
from radiosurvey.estimation.study.patches import SyntheticPatch
from radiosurvey.estimation.study.ray_traced import RayTraced
from radiosurvey.estimation.study.true_maps import NOISE_DB
from radiosurvey.estimation.training import job
from radiosurvey.estimation.training.loop import Budget

MAPS, TUNING_MAPS, FEW = 300, 40, 100
_CODE = 6  # Its place among the layers.
_NEPERS = np.log(10) / 10


class TheirKriging(BaseEstimator):
    """What their code calls kriging: a Gaussian kernel five times as wide as readings lie apart.

    The levels are centred here, which can only help it.
    """

    def fit(self, xy, value_db):
        width_m = 5 * np.sqrt(np.prod(np.ptp(xy, axis=0)) / len(xy))
        self.mean_db_ = value_db.mean()
        self.model_ = KernelRidge(alpha=1e-5 * len(xy), kernel="rbf", gamma=width_m**-2)
        self.model_.fit(xy, value_db - self.mean_db_)
        return self

    def predict(self, xy):
        return self.model_.predict(xy) + self.mean_db_


def scored(study, estimators, patches=MAPS, tuning_patches=TUNING_MAPS):
    """Print each estimator's RMSE at each count of observations, and their mean."""
    tunes = {"tuning_patches": tuning_patches} if "kriging" in estimators else {}
    rows = radiosurvey.benchmark(study, "dataset", estimators, patches=patches, **tunes)
    for name in estimators:
        own = [row for row in rows if row["estimator"] == name]
        errors = ", ".join(f"{row['observations']}: {row['error_db']:.3f}" for row in own)
        interval = "{difference_low_db:+.3f} to {difference_high_db:+.3f} from {baseline}"
        print(f"{study}, {name}: {errors} ({interval.format(**own[-1])})", flush=True)


def oracle_errors(rng, count):
    """The squared errors on one map, of an oracle and of kriging.

    The oracle knows both sources' places and powers, and the shadowing's covariance. It finds the
    likeliest shadowing of each source by Gauss and Newton's method.
    """
    sent_db = 10 * np.log10(rng.uniform(10**0.5, 10**1.1, (2, 1)))
    free_db = sent_db + gudmundson.path_gain_db(rng.uniform(0, POINTS.max(), (2, 2)))
    truth_db = _summed(free_db + gudmundson.shadowing_db(rng, 2))
    seen = rng.permutation(len(POINTS))[:count]
    value_db = rng.normal(truth_db[seen], NOISE_DB)
    cross, shadow_db = 10 * 0.95 ** cdist(POINTS[seen], POINTS), np.zeros_like(free_db)
    for _ in range(25):  # Whole steps can swing to and fro.
        own_db = (free_db + shadow_db)[:, seen]
        shares = softmax(_NEPERS * own_db, axis=0)
        matrix = shares.T @ shares * cross[:, seen] + NOISE_DB**2 * np.eye(count)
        miss_db = value_db - _summed(own_db) + (shares * shadow_db[:, seen]).sum(axis=0)
        shadow_db += 0.3 * (shares * np.linalg.solve(matrix, miss_db) @ cross - shadow_db)
    kriged_db = radiosurvey.estimator("kriging").fit(POINTS[seen], value_db).predict(POINTS)
    return np.mean(([_summed(free_db + shadow_db), kriged_db] - truth_db) ** 2, axis=1)


def _summed(levels_db):
    return logsumexp(_NEPERS * levels_db, axis=0) / _NEPERS


def lead(power, urban):
    rivals = {
        "kriging": "kriging",
        "their kriging": TheirKriging(),
        "their K-NN": KNeighborsRegressor(5),
        "their multikernel": radiosurvey.estimator("multikernel", width=3, ridge=5e-5),
    }
    scored("gudmundson", rivals | {"autoencoder": f"autoencoder={power}"})
    rng = np.random.default_rng(0)
    for count in Gudmundson().observations:
        errors = np.sqrt(np.mean([oracle_errors(rng, count) for _ in range(MAPS)], axis=0))
        print("gudmundson, {}: oracle {:.3f}, self-tuned kriging {:.3f}".format(count, *errors))
    for study in ("ray-traced", "ray-traced-200"):
        scored(study, rivals | {"autoencoder": f"autoencoder={urban}"})


@dataclass(frozen=True)
class Few(RayTraced):
    """A few of the maps, drawn once."""

    @cached_property
    def _maps(self):
        return super().draw_many(np.random.default_rng(0), FEW)

    def draw_many(self, rng, count):
        return self._maps[rng.integers(FEW, size=count)]

    def part(self, name):
        return RayTraced(self.data, split=name)


def transfer(power):
    models = {"kriging": "kriging", "Gudmundson alone": f"autoencoder={power}"}
    for name, start in (("afresh", None), ("transferred", power)):
        if not (path := Path(f"{name}-{FEW}.safetensors")).exists():
            settings = job.Settings("autoencoder", start_from=start)
            data, budget = [Few(Path("dataset"))], Budget(600, patience=7)
            job.train(settings, data, (), path, budget, lambda *_: None)
        models[f"{FEW} maps, {name}"] = f"autoencoder={path}"
    scored("ray-traced", models)


class StreetSpectra(RayTraced):
    """Gudmundson's three channels and noise floor, over gains that are flat across the band."""

    bases = Gudmundson("gaussian").bases

    def draw_many(self, rng, count):
        gain = np.array([self.draw_gains(rng) for _ in range(count)])
        level_dbm = gudmundson.received_dbm(100 * gain, self.bases, rng)  # About 1 W a channel.
        return np.where(gain.any(axis=1, keepdims=True), level_dbm, np.nan)


def spectra(urban):
    study = partial(experiments.synthetic, StreetSpectra(Path("dataset")))
    estimators = {"kriging": "kriging", "knn": "knn", "autoencoder": f"autoencoder={urban}"}
    with patch.dict(experiments.STUDIES, {"street spectra": study}):
        scored("street spectra", estimators, 1000, 120)  # A twentieth as many maps.


def code(power):
    """Random codes come from a Gaussian that is fitted to the codes of real estimates."""
    network, rng = radiosurvey.estimator("autoencoder").load(power)[1], np.random.default_rng(0)
    true_db, narrowest, codes = Gudmundson().draw_many(rng, 2000), network.mean[_CODE], []
    levels = torch.tensor(np.where(rng.random(true_db.shape) < 0.2, true_db, np.nan)).float()
    hook = narrowest.register_forward_hook(lambda _, __, out: codes.extend(out.numpy()))
    with torch.inference_mode():
        maps = {"true": true_db, "estimated": network(levels, 0, levels[:, :0])[0].numpy()}
        hook.remove()
        codes = np.reshape(codes, (len(codes), -1))
        drawn = rng.multivariate_normal(codes.mean(0), np.cov(codes.T), len(codes))
        random = torch.tensor(drawn).float().view(-1, 4, 4, 4)
        narrowest.register_forward_hook(lambda *_: random)
        maps["from random codes"] = network(levels, 0, levels[:, :0])[0].numpy()
    figure = Figure(figsize=(12, 5), layout="constrained")
    for row, (name, level_db) in zip(figure.subplots(3, 8), maps.items(), strict=True):
        level_db = level_db[:, 0] - level_db.mean(axis=(2, 3), keepdims=True)[:, 0]
        step_db = np.diff(level_db[:, ::4], axis=1).std()
        peak_db = level_db.max(axis=(1, 2)).mean()
        print(f"{name}: spread {level_db.std():.1f}, peak {peak_db:.1f}, over 12.5 m {step_db:.1f}")
        for axes, picture in zip(row, level_db, strict=False):
            axes.imshow(picture, vmin=-15, vmax=25)
        row[0].set_ylabel(name)
    figure.savefig("code.png")


def with_prelu(*sizes, plain=convolutions.autoencoder):
    layers = plain(*sizes)
    for stack in [module for module in layers.modules() if isinstance(module, nn.Sequential)]:
        for number, layer in enumerate(stack):
            if isinstance(layer, nn.LeakyReLU):
                stack[number] = nn.PReLU(init=layer.negative_slope)
    return layers


def with_a_dense_code(inputs, outputs, filters, plain=convolutions.autoencoder):
    layers = plain(inputs, outputs, filters)
    dense = nn.Linear(16 * filters, 64), nn.LeakyReLU(0.3), nn.Linear(64, 64), nn.LeakyReLU(0.3)
    layers[_CODE] = nn.Sequential(nn.Flatten(), *dense, nn.Unflatten(1, (4, 4, 4)))
    return layers


# What makes each design's layers, and its filters. Those of other depths keep 140,000 weights.
DESIGNS = {
    "layers-14": (partial(convolutions.autoencoder, depth=1), 72),
    "layers-20": (partial(convolutions.autoencoder, depth=2), 40),
    "layers-26": (convolutions.autoencoder, 32),
    "layers-38": (partial(convolutions.autoencoder, depth=5), 24),
    "prelu": (with_prelu, 32),
    "dense": (with_a_dense_code, 32),
}


def designs(*names):
    for name in names or DESIGNS:
        made, filters = DESIGNS[name]
        with patch.object(convolutions, "autoencoder", made):
            if not (path := Path(f"{name}.safetensors")).exists():
                options = {"filters": filters, "check_every": 400, "minutes": 600}
                radiosurvey.train("autoencoder", "gudmundson", path, **options)
            scored("gudmundson", {name: f"autoencoder={path}"})


def seconds(power, bases):
    for maps, model in ((Gudmundson(), power), (Gudmundson("gaussian"), bases)):
        task = SyntheticPatch(maps.draw(np.random.default_rng(0)), 0).task("", 205)
        levels_db = task.value_db.reshape(len(task.xy), -1)
        for name in ("autoencoder", "kriging", "multikernel"):
            built = radiosurvey.estimator(name, **{"model": model} if name == "autoencoder" else {})
            times = []
            for _ in range(3):
                started = time.process_time()
                radiosurvey.estimate_spectra(built, task.xy, levels_db, POINTS)
                times.append(time.process_time() - started)
            print(f"{maps.name}, {name}: {min(times):.4f} s")


if __name__ == "__main__":
    with one_thread():
        parts = {"lead": lead, "transfer": transfer, "spectra": spectra}
        parts |= {"designs": designs, "code": code, "time": seconds}
        parts[sys.argv[1]](*sys.argv[2:])
