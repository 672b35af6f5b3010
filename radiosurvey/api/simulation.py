"""Readings from a simulated world with known truth, without a flight."""

import numpy as np
from numpy.typing import ArrayLike

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.core.errors import InputError
from radiosurvey.processing.sets.info import PATH_GAIN, Info
from radiosurvey.processing.sets.measurement_set import MeasurementSet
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
        `value_db` is the path loss, negated. The loss is the sum of the columns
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
    return MeasurementSet(rows, info)


def _positions(given: ArrayLike, name: str, dimensions: int) -> Array:
    points = np.array(given, float)
    if points.ndim != dimensions or points.shape[-1] != 3 or not np.isfinite(points).all():
        shape = "(N, 3)" if dimensions == 2 else "(3,)"
        raise InputError(f"{name} must be finite metres of shape {shape}; it is {points.shape}.")
    return points
