"""The paper's whole survey on simulated hardware and a slow link, held against the truth."""

import tempfile
from pathlib import Path

import numpy as np

from radiosurvey.acquisition.routes.plan import make_plans
from radiosurvey.processing.sets.flags import Flag
from tests.builders import survey
from tests.flights.rig import fly, rms

if __name__ == "__main__":
    paper = survey(
        area={"lines": 45, "line_length_m": 52.8},
        flight={"check_line": True},
        receiver={"block_samples": 100_000},
    )
    with tempfile.TemporaryDirectory() as scratch:
        flown = fly(Path(scratch), paper, "slow_link", seed=5)
        rows, kept = flown.set.rows, flown.set.kept
        error_m = flown.position_error_m[kept]
        lag_m = error_m.imag * np.sign(rows["vy_m_s"][kept])
        print(
            f"{len(kept):,} blocks, {flown.set.flagged(Flag.LOST).sum()} lost, {kept.sum():,} kept"
        )
        print(f"{rows['time_s'][-1]:.0f} s flown, {make_plans(paper)[0].duration_s:.0f} s planned")
        print(f"power {rms(flown.power_error_db[kept & (flown.truth.snr_db > 0)]):.3f} dB RMS")
        print(
            f"position {rms(error_m):.3f} m RMS; along track {rms(lag_m):.3f}, {lag_m.mean():+.3f}"
        )
        print(f"verdict {flown.verdict.word} {flown.troubles or ''}")
