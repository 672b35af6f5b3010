"""The time and memory of `process`. With an argument, also for a flight that many times as long.

A flight is 9,000 blocks and 3.6 GB, written to the temporary folder.
"""

import json
import sys
import tempfile
import timeit
from functools import partial
from pathlib import Path

import numpy as np
from scipy import fft

from benchmarks.usage import measure, radiosurvey
from radiosurvey.acquisition.beacon.settings import Waveform
from radiosurvey.processing.kinds import open_source
from radiosurvey.processing.measures.base import Request
from radiosurvey.processing.measures.beacon.power.tracking import read_blocks
from tests.builders import write_sigmf
from tests.signals import BLOCK, Scene, make_blocks


def write_flight(path, scene, count):
    """Fifty blocks, forwards and backwards, so that the carrier never jumps."""
    blocks, _ = make_blocks(scene, 50, 0)
    write_sigmf(path, np.concatenate([blocks, blocks[::-1]]))
    data, meta = path.with_suffix(".sigmf-data"), json.loads(path.read_text())
    hundred = data.read_bytes()
    with data.open("ab") as file:
        file.writelines([hundred] * (count // 100 - 1))
    point = {"type": "Point", "coordinates": [8.5, 47.4, 500.0]}
    meta["captures"] = [
        {"core:sample_start": n * BLOCK, "core:geolocation": point} for n in range(count)
    ]
    path.write_text(json.dumps(meta))
    return path


def ratio(path):
    """A block's time, reading included, over that of its 78 bare FFTs: the median of 3 turns.

    It is given for the power estimator alone, and for all that `process` does with a block.
    """
    source = open_source(path, Request())
    symbols, times = source.blocks.read(0)[: 78 * 1024].reshape(78, 1024), []
    for chunk in source.chunks():
        bare_s = timeit.timeit(lambda: fft.fft(symbols), number=2000) / 2000
        ours_s = timeit.timeit(chunk.work, number=1) / chunk.blocks
        power = partial(read_blocks, source.blocks.read, chunk.blocks, Waveform())
        power_s = timeit.timeit(power, number=1) / chunk.blocks
        times.append((power_s / bare_s, ours_s / bare_s, ours_s * 1e3, bare_s * 1e3))
    text = "power {:.1f} times, with delays {:.1f} ({:.2f} ms against {:.3f} ms)"
    return text.format(*np.median(times, axis=0))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch) / "flight.sigmf-meta"
        scenes = {
            "20 dB": Scene(20),
            "0 dB": Scene(0),
            "20 dB, fading at 15 Hz": Scene(20, doppler_hz=15),
            "-20 dB": Scene(-20),
            "20 dB, impulses": Scene(20, impulses=True),
            "0 dB, impulses": Scene(0, impulses=True),
            "0 dB, impulses, tone and stalls": Scene(0, impulses=True, tone=True, stall_share=0.25),
            "no beacon": Scene(None),
        }
        for name, scene in scenes.items():
            print(f"{name}: {ratio(write_flight(path, scene, 900))}", flush=True)
        for count in (9000, *(9000 * int(factor) for factor in sys.argv[1:])):
            write_flight(path, Scene(10, impulses=True), count)
            wall_s, peak_mb = measure(radiosurvey("process", path, "-o", scratch, "--force"))
            print(
                f"{count:,} blocks: {wall_s:.1f} s, at most {peak_mb:.0f} MB a process", flush=True
            )
