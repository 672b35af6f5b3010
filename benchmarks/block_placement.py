"""How well blocks cut from a stream are placed, against the true number of every sample.

Each radio runs in virtual time with its oscillator 120 ppm off. The host wakes up to 2 ms late, and
every tenth time up to 20 ms. With faults, every 20 s has a silent loss of 0.1 ms to 1 s and a stall
of 10 ms to 2 s. It takes about a minute.
"""

import numpy as np

from radiosurvey.acquisition.receivers.soapy.models import MODELS
from tests.scripted_soapy import Scripted


def measure(driver, minutes, with_faults, seed):
    rng, count = np.random.default_rng(seed), 3 * minutes * with_faults
    losses, stalls = (
        zip(rng.uniform(0, 60 * minutes, count), 10 ** rng.uniform(*decades, count), strict=True)
        for decades in ((-4, 0), (-2, 0.3))
    )
    radio = Scripted(driver, 120 * (-1) ** seed, losses, stalls, 0.002, seed)
    blocks = radio.record(60 * minutes, block_samples=20_000)
    errors_ms = np.array([np.nan if b.lost_to else 1e3 * radio.error_s(b) for b in blocks])
    print(
        f"{driver}, {minutes} min, {count} losses and stalls: "
        f"median {np.nanmedian(errors_ms):.2f} ms, worst {np.nanmax(errors_ms):.2f} ms; "
        f"{np.isnan(errors_ms).mean():.2%} of {len(errors_ms):,} blocks lost"
    )


if __name__ == "__main__":
    measure("rtlsdr", 60, False, 100)
    measure("rtlsdr", 60, True, 101)
    for seed, driver in enumerate(list(MODELS)[1:], 102):
        measure(driver, 10, True, seed)
