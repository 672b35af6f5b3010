"""The error of the delay spread, and how often a number is wrong or a limit false.

The arguments are the blocks for each row (200, and five times that of mixes), the first seed, and
a part of the names of the rows to run. A number is wrong if it is 10 % off the paths' spread.
"""

import sys
from dataclasses import replace

import numpy as np
from threadpoolctl import threadpool_limits

from radiosurvey.acquisition.beacon.settings import Waveform
from radiosurvey.processing.measures.beacon.channel.table import read_channels
from tests.channel_signals import ETU, EVA, Link, make_block, random_phases, true_delays_s
from tests.signals import Scene

FIRST_SEED = 2_000_000  # No threshold was chosen on these.
PLAIN, WIDE = Link(), Link(rate_hz=56e6, scale=2)
_RUN = 10


# Each of these draws delays, in resolutions, and powers in dB.
def single(rng):
    return [0], [0]


def pair(echo_db, nearest=2, farthest=140):
    return lambda rng: ([0, nearest * (farthest / nearest) ** rng.random()], [0, echo_db])


def many(rng):
    count = rng.integers(3, 13)
    return np.cumsum(rng.uniform(2, rng.uniform(3, 12), count)), rng.uniform(-20, 0, count)


def exponential(step):
    def draw(rng):
        delays = step * (np.arange(30) + rng.uniform(0, 0.2, 30))
        return delays, -delays / delays[-1] * rng.uniform(20, 30)

    return draw


def standard(model, link):
    return lambda rng: (np.array(model[0]) * 1e-9 / link.resolution_s, model[1])


def resolved(rng):
    return [pair(0), pair(-10), pair(-20), many][rng.integers(4)](rng)


def far(rng):
    return pair(rng.uniform(-20, 0), 150, 3000)(rng)


def close(rng):
    return pair(rng.uniform(-20, 0), 0.1, 2)(rng)


def disturbed(**keys):
    return Link(others=Scene(10, **keys))


def mixed(rng):
    """A link on which each impairment is there one time in four."""
    others = {"impulses": True, "tone": True, "burst_db": 20, "hopper_db": rng.uniform(0, 25)}
    keys = {"doppler_hz": rng.uniform(0, 80), "droop_db": 1, "lost": int(10 ** rng.uniform(0, 4))}
    others, keys = ({k: v for k, v in d.items() if rng.random() < 0.25} for d in (others, keys))
    snr_db = rng.uniform(-20, 30)
    return Link(snr_db, rng.uniform(-120, 120), others=Scene(snr_db, **others), **keys)


ROWS = {
    "Two equal paths": (pair(0), PLAIN),
    "An echo 10 dB down": (pair(-10), PLAIN),
    "An echo 20 dB down": (pair(-20), PLAIN),
    "3 to 12 paths": (many, PLAIN),
    "Exponential, 30 paths": (exponential(2.2), PLAIN),
    "An echo beyond the prefix, up to 1 ms": (far, PLAIN),
    "Oscillator 120 ppm off": (resolved, Link(ppm=120)),
    "Tuned 20 kHz off": (resolved, Link(detuned_hz=20e3)),
    "Fading at 80 Hz": (resolved, Link(doppler_hz=80)),
    "Filter droop of 1 dB": (resolved, Link(droop_db=1)),
    "Filter droop of 4.5 dB": (resolved, Link(droop_db=4.5)),
    "Impulses, a tone and bursts": (resolved, disturbed(impulses=True, tone=True, burst_db=20)),
    "A hopper 15 dB above the beacon": (resolved, disturbed(hopper_db=15)),
    "20 samples lost in each block": (resolved, Link(lost=20)),
    "SNR 30 dB": (resolved, Link(30)),
    "SNR 0 dB": (resolved, Link(0)),
    "SNR -10 dB": (resolved, Link(-10)),
    "SNR -20 dB": (resolved, Link(-20)),
    "20 MS/s": (resolved, Link(rate_hz=20e6)),
    "56 MS/s, 120 ppm off": (resolved, replace(WIDE, ppm=-120)),
    "Random mixes, -20 to 30 dB": (resolved, mixed),
    "One path, random mixes": (single, mixed),
    "One path": (single, PLAIN),
    "One path, 40 dB, 120 ppm, droop of 4.5 dB": (single, Link(40, 120, droop_db=4.5)),
    "One path, tuned 25 kHz off, 2 samples lost": (single, Link(detuned_hz=25e3, lost=2)),
    "One path, with a hopper and a tone": (single, disturbed(hopper_db=15, tone=True)),
    "Two paths, 0.1 to 2 resolutions apart": (close, PLAIN),
    "Exponential, 30 paths 0.6 resolutions apart": (exponential(0.6), PLAIN),
    "EVA": (standard(EVA, PLAIN), PLAIN),
    "ETU": (standard(ETU, PLAIN), PLAIN),
    "EVA, 56 MS/s": (standard(EVA, WIDE), WIDE),
    "ETU, 56 MS/s": (standard(ETU, WIDE), WIDE),
}


def run(draw, link, count, seed):
    """The table of some blocks, each with paths of its own, and their true means and spreads."""
    rng, blocks, truths = np.random.default_rng(seed), [], []
    link = link(rng) if callable(link) else link
    for _ in range(count):
        delays, powers_db = draw(rng)
        delays_s = np.asarray(delays) * link.resolution_s
        blocks.append(make_block(link, delays_s, random_phases(powers_db, rng), rng))
        truths.append(true_delays_s(delays_s, powers_db))
    with threadpool_limits(1):
        table = read_channels(blocks.__getitem__, count, Waveform(**link.waveform))
    return table, *np.transpose(truths)


def row(name, count, seed):
    draw, link = ROWS[name]
    runs = [run(draw, link, min(_RUN, count - n), seed + n) for n in range(0, count, _RUN)]
    table, mean_s, spread_s = (np.concatenate(parts) for parts in zip(*runs, strict=True))
    given, limit_s = np.isfinite(table["delay_spread_s"]), table["delay_spread_limit_s"]
    cells = [given.sum(), "", "", "", np.isfinite(limit_s).sum(), np.sum(limit_s < spread_s), ""]
    if given.any():
        ratio = (table["delay_spread_s"] / np.maximum(spread_s, 1e-12))[given]
        error = 100 * np.abs(ratio - 1)
        bias = f"{100 * np.median(ratio - 1):+.1f}"
        cells[1:4] = f"{bias}, {np.median(error):.1f}", f"{error.max():.1f}", sum(error > 10)
    if np.isfinite(error_s := np.abs(table["mean_delay_s"] - mean_s)).any():
        cells[6] = f"{np.nanmedian(error_s) * 1e9:.0f}"
    return f"| {name} | {' | '.join(map(str, cells))} |"


if __name__ == "__main__":
    count, seed, part = [*sys.argv[1:], *["200", FIRST_SEED, ""][len(sys.argv) - 1 :]]
    print("| Case | Numbers | Bias, error (%) | Worst (%) | Wrong | Limits | False | Mean (ns) |")
    for number, name in enumerate(ROWS):
        if part in name:
            print(
                row(name, int(count) * (5 if "mixes" in name else 1), int(seed) + 10_000 * number),
                flush=True,
            )
