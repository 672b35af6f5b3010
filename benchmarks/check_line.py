"""How well a check line gives lag and drift, over 100 simulated worlds for each case."""

import numpy as np

from radiosurvey.processing.positions.check_line import SIGNIFICANT
from radiosurvey.processing.positions.two_passes import fit_passes
from tests.flights.rig import rms
from tests.passes import two_passes

CASES = {
    "53 m, 0.08 m off the line": {},
    "53 m, 0.25 m off": {"off_m": 0.25},
    "15 m, 0.08 m off": {"length_m": 15},
    "53 m, 2 dB of fast fading": {"noise_db": 2},
}

if __name__ == "__main__":
    for name, case in CASES.items():
        lags_s = np.resize([0.3, -0.3, 0], 100)
        fits = [fit_passes([two_passes(1000 + n, lag_s=s, **case)]) for n, s in enumerate(lags_s)]
        found_s, error_s, drift_db, error_db = np.transpose(
            [(fit.lag_s, fit.lag_error_s, fit.drift_db, fit.drift_error_db) for fit in fits]
        )
        off_s, corrected = found_s - lags_s, np.abs(found_s) > SIGNIFICANT * error_s
        print(
            f"{name}: lag {rms(off_s) * 1e3:.0f} ms RMS, {np.mean(abs(off_s) < 0.025):.0%} within "
            f"25 ms, {np.mean(abs(off_s) < 2 * error_s):.0%} within two errors; corrected "
            f"{corrected[lags_s != 0].mean():.0%} of real lags and {corrected[lags_s == 0].sum()} "
            f"of none; drift {rms(drift_db):.2f} dB RMS, "
            f"{np.mean(abs(drift_db) < 2 * error_db):.0%} within two errors",
            flush=True,
        )
