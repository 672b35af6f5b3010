"""The columns and quality checks of a set that measures the beacon."""

from collections.abc import Iterator

import numpy as np

from radiosurvey.acquisition.core.findings import Finding, finding
from radiosurvey.processing.measures.radio_origin import RadioOrigin
from radiosurvey.processing.quality.anomalies import sudden_silences, without_shadows
from radiosurvey.processing.quality.readings import (
    of_beacon_loss,
    of_dropouts,
    of_repeats,
    on_survey,
)
from radiosurvey.processing.sets.flags import Flag
from radiosurvey.processing.sets.measurement_set import MeasurementSet


class BeaconOrigin(RadioOrigin):
    """One row for each block, with the beacon's power or an upper limit."""

    columns = ("block", "std_error_db", "snr_db", "noise_db", "limit_db", "offset_hz")
    has_link = True

    def of_signal(self, measurements: MeasurementSet) -> Iterator[Finding]:
        yield of_beacon_loss(measurements)
        yield from of_repeats(measurements, fail_above=0.2)
        yield from of_dropouts(measurements, self.verified)
        yield from _of_snr(measurements)

    def mark_beacon_off(self, measurements: MeasurementSet) -> MeasurementSet:
        rows, flags = measurements.rows, measurements.rows["flags"].copy()
        flags[sudden_silences(rows["value_db"], rows["limit_db"], flags)] |= Flag.BEACON_OFF.value
        return self.up_to_date(MeasurementSet(rows | {"flags": flags}, measurements.info))

    def up_to_date(self, measurements: MeasurementSet) -> MeasurementSet:
        """Take `beacon_off` off the silences that recur from pass to pass, which are shadows."""
        if not (off := measurements.flagged(Flag.BEACON_OFF)).any():
            return measurements
        rows, flags = measurements.rows, measurements.rows["flags"].copy()
        silent, xy = measurements.flagged(Flag.BELOW_LIMIT), measurements.all_xy
        told = np.flatnonzero((silent | np.isfinite(rows["value_db"])) & np.isfinite(xy).all(1))
        outage = without_shadows(off[told], silent[told], xy[told])
        flags[told[~outage]] &= ~np.uint32(Flag.BEACON_OFF)
        return MeasurementSet(rows | {"flags": flags}, measurements.info)


def _of_snr(measurements: MeasurementSet) -> Iterator[Finding]:
    rows, surveyed = measurements.rows, on_survey(measurements)
    if len(snr_db := rows["snr_db"][surveyed & np.isfinite(rows["snr_db"])]):
        low_db, median_db = np.percentile(snr_db, [5, 50])
        below = int(measurements.below_limit.sum())
        yield finding(
            "snr",
            "warn" if low_db < -20 or below else "pass",
            median_db,
            f"median {median_db:.1f} dB, 95 % above {low_db:.1f} dB; {below:,} below the limit",
            "Weak readings are less exact. Raise the gains for the next survey, if you may.",
        )
