"""Fits estimation/auto/prior.json: a mixture of settings that explains the training flights.

It maximises the evidence of random patches by stochastic gradient ascent. No test set is read.
"""

import json

import numpy as np
from scipy.special import logsumexp

from benchmarks.flights import published, simulated
from radiosurvey.estimation.estimators.auto import covariance, prior
from radiosurvey.estimation.estimators.auto.covariance import Places
from radiosurvey.estimation.estimators.auto.inference import infer
from radiosurvey.estimation.estimators.auto.noise import Readings
from radiosurvey.estimation.estimators.base import one_thread
from radiosurvey.estimation.study.catalogue import CELLULAR, LINE_OF_SIGHT, SHADOWING
from radiosurvey.estimation.study.patches import draw_patches

STEPS, BATCH, OBSERVATIONS = 400, 24, 80
CREDIT = (
    "Fitted to simulated flights and to the training flights published by Shrestha, Ha, Viet and "
    "Romero (arXiv 2310.11036; MIT licence)."
)


class Adam:
    """Gradient ascent with a step of about `rate` in each setting."""

    def __init__(self):
        self._mean, self._square, self._steps = 0.0, 0.0, 0

    def step(self, gradient, rate):
        self._steps += 1
        self._mean = 0.7 * self._mean + 0.3 * gradient
        self._square = 0.95 * self._square + 0.05 * gradient**2
        scale = np.sqrt(self._square / (1 - 0.95**self._steps)) + 1e-9
        return rate * self._mean / (1 - 0.7**self._steps) / scale


def sources():
    """(patches, metric, share of the draws)."""
    shadowing, sight = (published(s.kind, s.train) for s in (SHADOWING, LINE_OF_SIGHT))
    cellular = published(CELLULAR.kind, CELLULAR.train)
    worlds = [simulated(seed)[0] for seed in range(100, 108)]
    table = [
        (shadowing, 19.2, 1.2, "rmse", 0.32),
        (shadowing, 38.4, 1.2, "rmse", 0.06),
        (shadowing, 19.2, 1.2, "rmse_g_all", 0.08),
        (sight, 19.2, 1.2, "rmse", 0.18),
        (cellular, 64, 4, "rmse", 0.14),
        (cellular, 64, 4, "rmse_g_all", 0.06),
        (worlds, 19.2, 1.2, "rmse", 0.16),
    ]
    return [
        (draw_patches(flights, side, spacing, 100, [7, n]), metric, share)
        for n, (flights, side, spacing, metric, share) in enumerate(table)
    ]


def first_settings(rng):
    def around(*values):
        return tuple(np.array(values) * np.exp(rng.normal(0, 0.45, len(values))))

    usrp = [(around(1.2, 2, 3), around(3, 2.5, 9), 0.15, *around(0.7), True) for _ in range(12)]
    sight = [(around(0.5, 0.7, 1), around(3, 3, 12), 0.1, *around(1.3), True) for _ in range(3)]
    cells = [(around(1.3, 1.2, 1), around(1, 8, 30), 0.03, *around(1), False) for _ in range(5)]
    clean = [
        (around(2, 1.5, 2), around(8, 2, 8), 0.15, *around(s), False) for s in (0.4,) * 4 + (2,) * 2
    ]
    return np.array([prior.settings_row(*row) for row in usrp + sight + cells + clean])


def main():
    rng, kinds = np.random.default_rng(0), sources()
    settings, adam = first_settings(rng), Adam()
    shares = np.full(len(settings), 1 / len(settings))
    for step in range(STEPS):
        gradient, claimed, total = np.zeros_like(settings), np.zeros(len(settings)), 0.0
        for kind in rng.choice(len(kinds), BATCH, p=[kind[2] for kind in kinds]):
            task = next(kinds[kind][0]).task(kinds[kind][1], OBSERVATIONS)
            zeros = np.zeros(OBSERVATIONS)
            places = Places(dict(zip("xy", (task.xy - task.xy.mean(axis=0)).T, strict=True)))
            readings = Readings(task.value_db - task.value_db.mean(), zeros, zeros > 0)
            posterior = infer(settings, places, readings, sweeps=6)
            logs = np.log(shares) + posterior.log_evidence()
            claims = np.exp(logs - logsumexp(logs))
            gradient += claims[:, None] * posterior.slopes().gradient
            claimed, total = claimed + claims, total + logsumexp(logs)
        gradient[:, covariance.STRETCH.start : covariance.SLOPE] = 0  # No direction is special.
        rate = 0.06 * min(1, 2 * (1 - step / STEPS))
        settings += np.where(settings > covariance.NEVER, adam.step(gradient, rate), 0)
        shares += 0.25 * rate * ((claimed + 0.02) / (claimed + 0.02).sum() - shares)
        if step % 25 == 0:
            print(f"step {step}: evidence {total / BATCH / OBSERVATIONS:.3f} a reading", flush=True)
    rows = ",\n".join(f"  {json.dumps(row)}" for row in settings.round(3).tolist())
    prior.LEARNED.write_text(
        f'{{\n "credit": "{CREDIT}",\n "shares": {json.dumps(shares.round(4).tolist())},\n'
        f' "settings": [\n{rows}\n ]\n}}\n'
    )


if __name__ == "__main__":
    with one_thread():
        main()
