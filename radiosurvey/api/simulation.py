"""The truth of a simulated flight, and readings from a simulated world without a flight."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.core.clock_fit import fit_clock
from radiosurvey.acquisition.core.errors import InputError
from radiosurvey.acquisition.core.files import require_file
from radiosurvey.acquisition.kinds import read_header
from radiosurvey.acquisition.receivers.radio.capture import RadioHeader, read_capture
from radiosurvey.processing.link.columns import own_levels, with_link
from radiosurvey.processing.sets.info import PATH_GAIN, Info
from radiosurvey.processing.sets.measurement_set import MeasurementSet
from radiosurvey.sim.bench import HOST_BOOT_S, TRUE_WORLD, TRUTH
from radiosurvey.sim.world.settings import Propagation
from radiosurvey.sim.world.stated import StatedWorld


def simulate(
    xyz: ArrayLike,
    transmitter_xyz_m: ArrayLike,
    *,
    frequency_hz: float = 918e6,
    exponent: float = 2.0,
    shadowing_db: float = 0.0,
    decorrelation_m: float | None = None,
    k_factor_db: float | None = None,
    seed: int = 0,
) -> MeasurementSet:
    """Draw readings of path gain along given positions, from a world with stated properties.

    It is the world of `radiosurvey sim` with the same options, between isotropic antennas, and
    without vehicle, radio or noise.

    Parameters
    ----------
    xyz : array_like, (N, 3)
        The positions in the order visited, in metres: east, north and up.
    transmitter_xyz_m : array_like, (3,)
        In the same frame.
    frequency_hz : float
        The carrier.
    exponent : float
        The path-loss exponent, beyond the free-space loss of the first metre.
    shadowing_db : float
        The standard deviation of the log-normal shadowing.
    decorrelation_m : float, optional
        The distance at which the shadowing's correlation has fallen to 1/e. By default 15 m.
    k_factor_db : float, optional
        The Rician K-factor of the fast fading. By default there is no fast fading.
    seed : int
        Selects the world.

    Returns
    -------
    MeasurementSet
        `value_db` is the column `path_loss_db`, negated. That is the sum of the columns
        `true_mean_path_loss_db`, `true_shadowing_db` and `true_fading_db`.
    """
    points, beacon = (
        _positions(xyz, "xyz", 2),
        _positions(transmitter_xyz_m, "transmitter_xyz_m", 1),
    )
    if not 1e6 <= frequency_hz <= 1e12:
        raise InputError(f"frequency_hz must be in Hz, from 1e6 to 1e12; not {frequency_hz:g}.")
    if seed < 0:
        raise InputError(f"seed must be 0 or more; not {seed}.")
    stated = Propagation.of(
        exponent=exponent,
        shadowing_db=shadowing_db,
        decorrelation_m=decorrelation_m,
        k_factor_db=k_factor_db,
    )
    losses = StatedWorld(stated, beacon, frequency_hz, 0.0, seed).losses(points)
    rows = dict(zip(("x_m", "y_m", "z_m"), points.T, strict=True))
    rows |= {"value_db": -np.sum(losses, axis=0), "flags": np.zeros(len(points), np.uint32)}
    rows["frequency_hz"] = np.full(len(points), float(frequency_hz))
    rows |= {f"true_{name}": loss_db for name, loss_db in losses._asdict().items()}
    info = Info(
        source=f"simulated world {seed}",
        unit="dB",
        metric=PATH_GAIN,
        height_datum="above the ground",
        transmitter_xyz_m=tuple(beacon.tolist()),
    )
    readings = MeasurementSet(rows, info)
    return with_link(readings, own_levels(readings))


def read_truth(folder: str | Path, capture: str | Path | None = None) -> pd.DataFrame:
    """Read what was true in a run of `radiosurvey sim`.

    Parameters
    ----------
    folder : path
        The simulator's folder.
    capture : path, optional
        A radio's flight or walk from that run. The table then has one row for each of its blocks,
        like the `rows` of its set. That of a lost block or a linearity test may be NaN.

    Returns
    -------
    pandas.DataFrame
        The rows of truth.jsonl. Its `attrs` hold truth.json.
    """
    for name in (TRUE_WORLD, TRUTH):
        require_file(Path(folder, name), "the truth that `radiosurvey sim` writes of a recording")
    try:
        whole_lines = Path(folder, TRUTH).read_text().split("\n")[:-1]  # It may still be running.
        table = pd.DataFrame(map(json.loads, whole_lines)).sort_values("simulated_s")
        world = dict(json.loads(Path(folder, TRUE_WORLD).read_bytes()))
    except (ValueError, KeyError, TypeError):
        raise InputError(f"The truth in {folder} is damaged; run the simulation again.") from None
    table = table.reset_index(drop=True) if capture is None else _of_blocks(table, Path(capture))
    table.attrs = world
    return table


def _of_blocks(table: pd.DataFrame, folder: Path) -> pd.DataFrame:
    """A radio's clock starts again whenever it is opened, so blocks are found by the host's."""
    if not isinstance(header := read_header(folder), RadioHeader):
        raise InputError(f"{folder} is not a radio's; leave the capture out to read all the truth.")
    capture = read_capture(folder, header)
    host_s = fit_clock(capture.clock_exchanges).to_host_s(capture.middle_radio_s)
    blocks = pd.DataFrame({"at_s": host_s - HOST_BOOT_S}).sort_values("at_s")
    slack_s = 0.4 / header.survey.receiver.slots_per_s
    sides = {"left_on": "at_s", "right_on": "simulated_s"}
    found = pd.merge_asof(blocks, table, **sides, direction="nearest", tolerance=slack_s)
    if found["simulated_s"].notna().sum() <= (capture.sample_start >= 0).sum() / 2:
        raise InputError(f"{folder} is not from this run of the simulator, whose truth lacks it.")
    return found.set_index(blocks.index).sort_index().drop(columns="at_s").rename_axis("block")


def _positions(given: ArrayLike, name: str, dimensions: int) -> Array:
    points = np.array(given, float)
    if points.ndim != dimensions or points.shape[-1] != 3 or not np.isfinite(points).all():
        shape = "(N, 3)" if dimensions == 2 else "(3,)"
        raise InputError(f"{name} must be finite metres of shape {shape}; it is {points.shape}.")
    return points
