"""What `compare` marks between two halves of a real flight, and whether it finds a change in one.

The figures are in docs/compare.md. Give the folder of the test data, then an estimator if not
"auto", and then 1 to compare the two directions of flight.
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

import radiosurvey

CHANGE_DB = -6.0


def halves(flight, spacing_m, together):
    """Deal a flight's lines to two sets. Dealt in twos, each set gets both directions of flight."""
    even = np.rint(flight.all_xy[:, 0] / spacing_m) // together % 2 == 0
    return flight.select(even), flight.select(~even)


def report(name, a, b, estimator):
    (same,) = radiosurvey.compare(a, b, estimator=estimator).layers
    centre, radius_m = np.median(b.xy, axis=0), same.resolution_m
    in_disc = np.hypot(*(b.all_xy - centre).T) < radius_m
    lowered = replace(b, rows=b.rows | {"value_db": b.rows["value_db"] + CHANGE_DB * in_disc})
    (other,) = radiosurvey.compare(a, lowered, estimator=estimator).layers
    marks = other.changed.ravel()[np.hypot(*(other.points - centre).T) < radius_m]
    print(
        f"{name}: offset {same.offset.value:+.2f} ({same.offset.low:+.2f} to "
        f"{same.offset.high:+.2f}), spread {same.spread.value:.2f}, least change "
        f"{same.detectable_db:.1f} dB; {100 * same.share(same.changed):.1f} % marked, in "
        f"{len(same.regions)} regions. Of a disc of radius {radius_m:.0f} m that is lowered, "
        f"{100 * np.mean(marks[np.isfinite(marks)] < 0):.0f} % is marked."
    )


def main(data, estimator="auto", together=2):
    for path in sorted(Path(data, "published/usrp").glob("*.pickle")):
        if not path.name.startswith("008"):  # Its signal is gone for two thirds of the flight.
            report(
                f"USRP {path.name[:3]}",
                *halves(radiosurvey.import_log(path), 1.2, int(together)),
                estimator,
            )
    sets = [*map(radiosurvey.import_log, sorted(Path(data, "published/4g/rsrp").glob("*.pickle")))]
    for number, flight in enumerate(sets):
        report(f"4G {number:03}", *halves(flight, 4.0, int(together)), estimator)
    report("4G 002 less 001, which share their positions", sets[1], sets[2], estimator)
    for path in sorted(Path(data, "aerpaw").glob("flight-*.csv")):
        flight = radiosurvey.import_log(path)
        second = np.arange(len(flight.kept)) // 10
        at_random = np.random.default_rng(1).random(second[-1] + 1) < 0.5
        for name, in_a in ("in turn", second % 2 == 0), ("at random", at_random[second]):
            dealt = flight.select(in_a), flight.select(~in_a)
            report(f"AERPAW {path.stem}, seconds dealt {name}", *dealt, estimator)


if __name__ == "__main__":
    main(*sys.argv[1:])
