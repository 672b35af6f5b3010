"""Traces the urban maps of the study `ray-traced`, with Sionna RT and the scenes that come with it.

`python benchmarks/ray_traced_maps.py dataset` writes `dataset/ray-traced/`. It needs `sionna-rt`
and SciPy, and not radiosurvey. docs/studies.md has the steps, and the layout of the files.
"""

import sys
from pathlib import Path

import mitsuba as mi
import numpy as np
import sionna.rt as rt
from scipy import ndimage

SPACING_M, FREQUENCY_HZ, MAST_M, RECEIVER_M = 3.125, 1.4e9, 10.0, 1.5
RAYS, INTERACTIONS, APART_M, MARGIN_M = 10**7, 8, 70.0, 100.0
TRANSMITTERS = {"florence": 40, "etoile": 24, "munich": 24}
# Each part's scenes, and the share of each from west to east. No street is in two parts.
PARTS = {
    "train": {"florence": (0, 1), "etoile": (0, 0.7)},
    "validation": {"etoile": (0.7, 1)},
    "test": {"munich": (0, 1)},
}


def streets(scene, points_xy):
    """Where the ground is open to the sky, without the courtyards that no street leads to."""
    x_m, y_m = (np.ravel(axis) for axis in np.moveaxis(points_xy, -1, 0))
    down = mi.Ray3f(mi.Point3f(x_m, y_m, 1000), mi.Vector3f(0, 0, -1))
    hit = scene.mi_scene.ray_intersect(down)
    is_open = hit.is_valid().numpy() & (hit.p.z.numpy() < RECEIVER_M - 0.5)
    parts = ndimage.label(is_open.reshape(points_xy.shape[:2]), np.ones((3, 3)))[0]
    return parts == 1 + np.bincount(parts.ravel())[1:].argmax()


def masts(street, points_xy, count, rng):
    """Random places in the streets, clear of walls, of the scene's edge and of each other."""
    to_wall_m = ndimage.distance_transform_edt(street) * SPACING_M
    to_edge_m = np.minimum(points_xy - points_xy[0, 0], points_xy[-1, -1] - points_xy).min(axis=-1)
    chosen = []
    for xy in rng.permutation(
        points_xy[(to_wall_m > 4) & (to_wall_m < 25) & (to_edge_m > MARGIN_M)]
    ):
        if len(chosen) < count and all(np.hypot(*(xy - other)) > APART_M for other in chosen):
            chosen.append(xy)
    return np.array(chosen)


def gain(scene, xy, centre_xy, size_m, street, seed):
    """The path gain from a mast to each street point, as a mean over its 3 by 3 neighbours."""
    scene.remove("mast")
    scene.add(rt.Transmitter("mast", mi.Point3f(*map(float, xy), MAST_M)))
    traced = rt.RadioMapSolver()(
        scene,
        center=mi.Point3f(*map(float, centre_xy), RECEIVER_M),
        orientation=mi.Point3f(0, 0, 0),
        size=mi.Point2f(*map(float, size_m)),
        cell_size=mi.Point2f(SPACING_M, SPACING_M),
        samples_per_tx=RAYS,
        max_depth=INTERACTIONS,
        refraction=False,
        diffraction=True,
        seed=seed,
    )
    cells, window = traced.path_gain.numpy()[0].T.astype(float) * street, np.ones((3, 3))
    neighbours = ndimage.convolve(street.astype(float), window).clip(1)
    return street * ndimage.convolve(cells, window) / neighbours


def trace(name):
    scene = rt.load_scene(getattr(rt.scene, name))
    scene.frequency = FREQUENCY_HZ
    scene.tx_array = scene.rx_array = rt.PlanarArray(
        num_rows=1, num_cols=1, pattern="iso", polarization="V"
    )
    box = scene.mi_scene.bbox()
    low, high = np.array(box.min)[:2], np.array(box.max)[:2]
    shape = ((high - low) // SPACING_M).astype(int)
    points_xy = low + SPACING_M * (np.stack(np.indices(shape), axis=-1) + 0.5)
    street, size_m = streets(scene, points_xy), shape * SPACING_M
    places = masts(street, points_xy, TRANSMITTERS[name], np.random.default_rng(0))
    area = low + size_m / 2, size_m, street
    gains = np.array([gain(scene, xy, *area, seed=1) for xy in places])

    near = street & (np.linalg.norm(points_xy - places[0], axis=-1) < 200)
    again = gain(scene, places[0], *area, seed=2)
    both = near & (again > 0) & (gains[0] > 0)
    noise_db = np.std(10 * np.log10(again[both] / gains[0][both])) / np.sqrt(2)
    print(
        f"{name}: {size_m} m, {len(places)} masts. Within 200 m of the first, "
        f"{both.sum() / near.sum():.0%} of the streets are reached; noise {noise_db:.2f} dB.",
        flush=True,
    )
    return gains.astype(np.float32), street, places - points_xy[0, 0]


if __name__ == "__main__":
    for name in TRANSMITTERS:
        gains, street, places = trace(name)
        for part, scenes in PARTS.items():
            if name in scenes:
                first, last = (round(share * len(street)) for share in scenes[name])
                (folder := Path(sys.argv[1], "ray-traced", part)).mkdir(parents=True, exist_ok=True)
                np.savez_compressed(
                    folder / f"{name}.npz",
                    gain=gains[:, first:last],
                    street=street[first:last],
                    transmitters_xy_m=places - [first * SPACING_M, 0],
                )
