"""The LTE measure's processor time at 1.92 MS/s, on one core, beside a block's bare FFTs."""

import time
from dataclasses import replace

import numpy as np
from scipy import fft
from threadpoolctl import threadpool_limits

from radiosurvey.processing.measures.lte.air.carriers import find_carriers, scan_step_hz
from radiosurvey.processing.measures.lte.air.tracking import CellTracker
from tests.lte_signals import EVA, Radio, Station, make_blocks

RADIO = Radio(offset_hz=-41e3, clock_ppm=22)
MAST = [Station(300, 15), Station(301, 11), Station(302, 8)]
SCENES = {
    "three sectors of a mast": MAST,
    "the same in TDD": [replace(station, tdd=2) for station in MAST],
    "three timings, from a car": [
        replace(station, delay_us=2345 * n, paths=EVA, doppler_hz=70)
        for n, station in enumerate(MAST)
    ],
    "three that collide": [replace(station, pci=300 + 3 * n) for n, station in enumerate(MAST)],
    "no cell": [],
}
BLOCKS, SETTLING = 256, 16  # As many blocks as hold one search over all offsets.


def timed(function, *arguments):
    start = time.process_time()
    result = function(*arguments)
    return time.process_time() - start, result


def following(stations):
    """Seconds for a cold block, a followed one, any on average, and the 560 bare FFTs."""
    blocks, _ = make_blocks(stations, RADIO, 16, 1)
    tracker, symbols = CellTracker(RADIO.rate_hz), blocks[0][: 560 * 128].reshape(560, 128)
    seconds, searched, bare = [], [], []
    for n in range(SETTLING + BLOCKS):
        spent, readings = timed(tracker.read, blocks[n % len(blocks)])
        assert n < SETTLING or np.isfinite(readings.cells["rsrp_dbfs"]).sum() == len(stations)
        seconds.append(spent)
        searched.append(readings.blocks["searched"][0])
        bare.append(timed(lambda: [fft.fft(symbols).shape for _ in range(5)])[0] / 5)
    settled, searched = np.array(seconds[SETTLING:]), np.array(searched[SETTLING:])
    return seconds[0], settled[~searched].mean(), settled.mean(), np.mean(bare)


def main():
    print("| Cells | Following | With its searches | Cold block |\n|---|---|---|---|")
    for name, stations in SCENES.items():
        cold, followed, mean, bare = following(stations)
        times = [f"{spent / bare:.0f} ({spent * 1e3:.1f} ms)" for spent in (followed, mean)]
        print(f"| {name} | {' | '.join(times)} | {cold:.2f} s |", flush=True)
    for rate_hz in (2.4e6, 10e6):
        (samples,), _ = make_blocks([], Radio(rate_hz), 1, 1)
        seconds = timed(find_carriers, samples, rate_hz, 1.8e9)[0] * 75e6 / scan_step_hz(rate_hz)
        print(f"Scanning 75 MHz at {rate_hz / 1e6:g} MS/s: {seconds:.0f} s")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
