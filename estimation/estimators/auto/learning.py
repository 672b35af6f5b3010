"""Fits the settings to many readings, from small blocks of them at every scale."""

import numpy as np

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.estimation.estimators.auto import covariance, noise, prior
from radiosurvey.estimation.estimators.auto.covariance import Places
from radiosurvey.estimation.estimators.auto.inference import Sites, Slopes, infer, next_sites
from radiosurvey.estimation.estimators.auto.local import LocalRatio
from radiosurvey.estimation.estimators.auto.noise import Mixture, Readings

_BLOCK_READINGS, _LEAST_BLOCKS, _MOST_BLOCKS, _BATCH = 64, 4, 20, 16
_STEPS, _STRIDE = 11, 0.8
_SQUARES_A_SIDE = 500
_LEAST_PASSES = 12
_MIN_LOSS_DB, _MIN_TRACK_DB = 0.25, 0.6
_LOCAL_LEVELS, _LOCAL_REACH, _LOCAL_DOUBT = 2, 0.15, 30.0


def learn(
    places: Places, readings: Readings, order: Array, dropouts: bool, track: list[int]
) -> tuple[Array, LocalRatio]:
    """Find the likeliest row of settings, by damped Newton steps, and where the field is rougher.

    In `order`, readings that follow each other lie together. `track` has the terms of noise along
    the track that are allowed.
    """
    xyz = places.xyz
    blocks, parts, shares = _blocks(order := _evened(xyz, order))
    block_m = float(np.median(np.ptp(xyz[blocks[parts == parts[-1]]], axis=1).max(axis=1)))
    expected = prior.Expected.of(places, readings.value_db[order].std(), block_m, dropouts, track)
    batches = np.array_split(blocks, len(blocks) // _BATCH + 1)
    sites: list[Sites | None] = [None] * len(batches)
    row, shown = expected.start.copy(), _shown(places.axes["leg"][blocks])
    stride, last = np.full(len(row), _STRIDE), np.zeros(len(row))
    for step in range(_STEPS):
        if step == _STEPS // 2:
            _drop_slight_noise(row)
        found, gaussian = [], is_gaussian(row, readings)
        for n, batch in enumerate(batches):  # The sites settle along with the settings.
            settings, sweeps = np.tile(row, (len(batch), 1)), 0 if step or gaussian else 2
            own = None if gaussian else sites[n]
            posterior = infer(settings, places[batch], readings[batch], sweeps, own)
            sites[n] = next_sites(posterior)
            found.append(posterior.slopes())
        slopes = Slopes(*map(np.concatenate, zip(*found, strict=True)))
        gradient = shares @ (slopes.gradient * shown) - (row - expected.row) / expected.deviation**2
        curvature = np.einsum("b,bi,bj,bij->ij", shares, shown, shown, slopes.curvature)
        free = (row > covariance.NEVER) & np.where(
            gradient > 0, row < expected.most, row > expected.least
        )
        # A setting that overshoots takes shorter steps.
        stride = np.where(gradient * last < 0, 0.6 * stride, np.minimum(1.2 * stride, _STRIDE))
        curvature += np.diag(expected.deviation**-2 + np.abs(last := gradient) / stride)
        change = np.linalg.solve(curvature[np.ix_(free, free)], gradient[free])
        row[free] += change.clip(-stride[free], stride[free])
        row = row.clip(expected.least, expected.most)
    small, reach_m = parts * 2**_LOCAL_LEVELS > parts[-1], _LOCAL_REACH * prior.extent_m(places)
    usual = shares[:, None] * slopes.found_and_expected
    return row, LocalRatio(xyz[blocks[small]].mean(axis=1), usual[small], reach_m, _LOCAL_DOUBT)


def is_gaussian(row: Array, readings: Readings) -> bool:
    """Say whether the noise is plain Gaussian: no dropouts in the settings, and no limits."""
    return bool(row[noise.ODDS].max() <= covariance.NEVER and not readings.any_below)


def _drop_slight_noise(row: Array) -> None:
    """Switch off dropouts and track noise that are too slight to tell from the field's ripple."""
    if Mixture.of(row[None]).mean_loss_db < _MIN_LOSS_DB:
        row[noise.ODDS] = covariance.NEVER
    for term in (covariance.DRIFT, covariance.PASS):
        if row[term] < np.log(_MIN_TRACK_DB):
            row[term] = covariance.NEVER


def _evened(xyz: Array, order: Array) -> Array:
    """The order without most readings of a long stop, which would outweigh the rest of the area."""
    xyz = xyz[order] - xyz.min(axis=0)
    codes = (xyz // (xyz.max() / _SQUARES_A_SIDE + 1e-3)) @ 1000.0 ** np.arange(xyz.shape[1])
    square, counts = np.unique(codes, return_inverse=True, return_counts=True)[1:]
    ranks = np.random.default_rng(0).random(len(order)) * counts[square]
    enough = np.partition(ranks, 2 * _BLOCK_READINGS)[2 * _BLOCK_READINGS]
    kept: Array = order[ranks <= max(2 * np.median(counts), enough)]
    return kept


def _blocks(order: Array) -> tuple[Array, Array, Array]:
    """Samples of all the readings, of their halves, and so on, as (blocks, n).

    Also return into how many parts the readings were split for each, and what it counts for.
    Samples of one part see the same field, so together they count as one.
    """
    rng, blocks, splits, shares, parts = np.random.default_rng(0), [], [], [], 1
    while (size := len(order) // parts) >= _BLOCK_READINGS:
        count = int(np.clip(parts, _LEAST_BLOCKS, _MOST_BLOCKS))
        for part in (np.arange(count) + rng.random()) * parts // count:
            chosen = rng.choice(size, _BLOCK_READINGS, replace=False)
            blocks.append(order[int(part * len(order) / parts) + chosen])
        splits += [parts] * count
        shares += [min(1, parts / count)] * count
        parts *= 2
    return np.array(blocks), np.array(splits), np.array(shares)


def _shown(legs: Array) -> Array:
    """Which settings each block can show, given its readings' legs: (blocks, settings).

    On a few passes, a block has short distances only along them. It cannot compare directions.
    """
    shown = np.ones((len(legs), noise.COLUMNS))
    passes = 1 + np.count_nonzero(np.diff(np.sort(legs)), axis=1)
    shown[passes < _LEAST_PASSES, covariance.STRETCH.start : covariance.SHEAR.stop] = 0
    return shown
