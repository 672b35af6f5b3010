"""The LTE measure against live recordings and synthetic cells.

`python -m benchmarks.lte_accuracy [PART ...]` runs some of PARTS, or all. The recordings are
found through RADIOSURVEY_TEST_DATA.
"""

import os
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from radiosurvey.processing.measures.lte.air import sync
from radiosurvey.processing.measures.lte.air.carriers import find_carriers
from radiosurvey.processing.measures.lte.air.conditioning import condition
from radiosurvey.processing.measures.lte.air.following import follow
from radiosurvey.processing.measures.lte.air.grid import spectra
from radiosurvey.processing.measures.lte.air.search import find_cells
from radiosurvey.processing.measures.lte.air.sequences import HALF_FRAME, sync_starts
from radiosurvey.processing.measures.lte.air.tracking import CellTracker
from tests.lte_recordings import NOT_LTE, STATED, cut, load
from tests.lte_scores import mixed_in, pcis_of, read, rms, rows_of, scores, varied_blocks
from tests.lte_signals import EPA, ETU, EVA, FLAT, Radio, Station, make_block, make_blocks, sss

RUNS, BLOCKS = 5, 12  # Each run starts cold, with PCIs and oscillator errors of its own.
CHANNELS = ((FLAT, 0), (EPA, 5), (EVA, 70), (ETU, 300))
CAR, FAST = {"paths": EVA, "doppler_hz": 70}, {"paths": ETU, "doppler_hz": 300}
# The last station is scored. PCIs are relative.
SCENES = {
    "20 dB": ([Station(0, 20)], Radio()),
    "0 dB": ([Station(0, 0)], Radio()),
    "0 dB, EVA 70": ([Station(0, 0, **CAR)], Radio()),
    "0 dB, ETU 300": ([Station(0, 0, **FAST)], Radio()),
    "0 dB, blocks of 10 ms": ([Station(0, 0)], Radio(block_s=0.01)),
    "0 dB, TDD 0, uplink at 40 dB": ([Station(0, 0, tdd=0, pilot_symbols=3)], Radio(uplink_db=40)),
    "0 dB, 8 bits at 1.5 counts": ([Station(0, 0)], Radio(counts_rms=1.5, dc=2)),
    "0 dB, 4% clipped": ([Station(0, 0)], Radio(counts_rms=62)),
    "-10 dB": ([Station(0, -10)], Radio()),
    "-10 dB, EVA 70": ([Station(0, -10, **CAR)], Radio()),
    "-10 dB, ETU 300": ([Station(0, -10, **FAST)], Radio()),
    "-10 dB, TDD 2": ([Station(0, -10, tdd=2)], Radio()),
    "-10 dB under a cell of other timing": (
        [Station(0, 30), Station(3, 20, delay_us=1234)],
        Radio(),
    ),
    **{
        f"15 dB under, PCI {relation}{name}": (
            [Station(0, 30, **channel), Station(step, 15, **channel)],
            Radio(),
        )
        for name, channel in (("", {}), (", EVA 70", CAR))
        for relation, step in (("other mod 3", 1), ("same mod 3", 3), ("same mod 6", 6))
    },
}


def recording(name):
    return load(Path(os.environ["RADIOSURVEY_TEST_DATA"]), name)


def with_errors(radio, rng):
    return replace(radio, offset_hz=rng.uniform(-150e3, 150e3), clock_ppm=rng.uniform(-120, 120))


def sss_ranks(blocks, rate_hz, pcis):
    """Where each cell's SSS ranks among the 168, at its timing. Confirmation never looks at it."""
    blocks, cells = [condition(block, rate_hz, 0.0) for block in blocks], []
    for block in blocks:
        cells = follow(block, cells).cells
        if pcis - {cell.pci for cell in cells}:
            cells += [c for c in find_cells(block, cells, not cells) if c.pci in pcis]
    energy = {cell.pci: np.zeros(168) for cell in cells}
    signals = {
        n: np.array([[sss(group, n, half) for group in range(168)] for half in (0, 5)])
        for n in range(3)
    }
    for block in blocks:
        cells = follow(block, cells).cells
        for cell in cells:
            samples = sync.without_sync(block.samples, [c for c in cells if c is not cell])
            halves = np.arange(-9, 9)
            nominal = sync_starts(cell.tdd, cell.extended)[0] + HALF_FRAME * halves
            starts = cell.start + nominal * (1 + cell.clock)
            inside = (starts > 10) & (starts < len(samples) - 128)
            values = spectra(samples, starts[inside], cell.offset_hz, 4)[:, 5:-5, None]
            energy[cell.pci] += (abs(signals[cell.pci % 3][halves[inside] % 2] @ values) ** 2).sum(
                axis=(0, 2)
            )
    return {pci: int((sums >= sums[pci // 3]).sum()) for pci, sums in energy.items()}


def real():
    print("File, PCI, ports, RB, blocks heard, with a level, cold, cold with MIB, RSRP, SSS rank")
    for name, stated in STATED.items():
        samples, rate_hz, frequency_hz = recording(f"lte/{name}")
        blocks = cut(samples, rate_hz)
        readings = read(blocks, rate_hz)
        cold = np.concatenate([CellTracker(rate_hz).read(block).cells for block in blocks])
        ranks = sss_ranks(blocks, rate_hz, pcis_of(readings))
        for pci in [*stated, *sorted(pcis_of(readings) - set(stated))]:
            rows, alone = rows_of(readings, pci), cold[cold["pci"] == pci]
            levels = rows["rsrp_dbfs"][np.isfinite(rows["rsrp_dbfs"])]
            print(
                name,
                f"{pci}{'' if pci in stated else ' (not stated)'}",
                f"{rows['ports'][0]}, {rows['resource_blocks'][0]}",
                f"{(rows['evidence'] > 0).sum()} of {len(blocks)}, {len(levels)}, {len(alone)}",
                ((alone["ports"] == 2) & (alone["resource_blocks"] == 100)).sum(),
                f"{np.median(levels):.1f}" if len(levels) else "none",
                ranks.get(pci),
                sep=", ",
            )
        print("  Only from single blocks:", set(cold["pci"].tolist()) - pcis_of(readings))
        for carrier in find_carriers(samples[: 2 * len(blocks[0])], rate_hz, frequency_hz):
            clock = f"{carrier.clock_ppm:.1f} +- {carrier.clock_error_ppm:.1f} ppm"
            print("  Scan:", carrier.frequencies_hz, f"{carrier.measured_hz:.0f} Hz,", clock)


def mixed():
    """The guest's level is set against the host's strongest cell."""
    files = {"fdd-1860-strong": 86, "tdd-1890": 253, "tdd-2565": 29}
    blocks = {name: cut(*recording(f"lte/{name}")[:2])[:12] for name in files}
    level = {n: np.median(rows_of(read(blocks[n][:2]), files[n])["rsrp_dbfs"]) for n in files}
    names = list(files)
    for host, guest in zip(names, names[1:] + names[:1], strict=True):
        for relative_db in (0, -6):
            gain_db = level[host] - level[guest] + relative_db
            errors = mixed_in(blocks[host], blocks[guest], files[guest], gain_db)
            print(
                f"{guest} in {host} at {relative_db} dB: {np.isfinite(errors).sum()} of 12, mean "
                f"{np.nanmean(errors):.2f}, worst {np.nanmax(abs(errors)):.2f} dB"
            )


def levels():
    print("| Case | Read | RSRP | Bias | Over stated | In 2 errors | RSRQ | SINR |")
    for number, (name, (stations, radio)) in enumerate(SCENES.items()):
        rng, found = np.random.default_rng(2000 + number), []
        for _ in range(RUNS):
            first = int(rng.integers(490))
            cells = [replace(station, pci=first + station.pci) for station in stations]
            run, false = scores(cells, with_errors(radio, rng), BLOCKS, rng.integers(1 << 30))
            assert not false and not (run[-1].limit < 0).any(), (name, false, run[-1].limit)
            found.append(run[-1])
        rsrp, rsrq, sinr, stated = (
            np.concatenate([getattr(score, column) for score in found])
            for column in ("rsrp", "rsrq", "sinr", "stated")
        )
        heard = np.isfinite(rsrp)
        print(
            f"| {name} | {heard.mean():.0%} | {rms(rsrp):.2f} | {np.nanmean(rsrp):.2f} | "
            f"{rms(rsrp / stated):.1f} | {(abs(rsrp) < 2 * stated)[heard].mean():.0%} | "
            f"{rms(rsrq):.2f} | {rms(sinr):.2f} |".replace("%", " %"),
            flush=True,
        )


def false_without_cells():
    """Every block gets a cold search."""
    rng = np.random.default_rng(3000)
    noise = (make_block([], Radio(), rng)[0] for _ in range(1000))
    sources = {name: varied_blocks(recording(name)[0], 500, rng) for name in NOT_LTE}
    for name, blocks in {"noise": noise, **sources}.items():
        counts = [len(CellTracker(1.92e6).read(block).cells) for block in blocks]
        print(f"{name}: {sum(counts)} false cells in {len(counts)} blocks", flush=True)


def false_beside_a_cell():
    """Every block is searched, and every 20 start cold with another cell and other errors."""
    rng, false = np.random.default_rng(4001), 0
    for run in range(50):
        paths, doppler_hz = CHANNELS[run % 4]
        station = Station(
            int(rng.integers(504)),
            40,
            ports=int(rng.choice([1, 2, 4])),
            extended=rng.random() < 0.15,
            tdd=int(rng.integers(7)) if rng.random() < 0.4 else None,
            load=rng.choice([0, 0.3, 1]),
            paths=paths,
            doppler_hz=doppler_hz,
        )
        (score,), others = scores(
            [station], with_errors(Radio(), rng), 20, 100 + run, search_every=1
        )
        if others or not np.isfinite(score.rsrp).all() or rms(score.rsrp) > 0.2:
            print(station, others, score.rsrp.round(2))
        false += len(others)
    print(f"Beside a cell at 40 dB: {false} false cells in 1000 blocks")


def limits():
    """A cell fades away, alone or beside another, or shows for one block without being known."""
    rng, margins = np.random.default_rng(5000), {"known": [], "unknown": [], "searched for": []}
    for run in range(16):
        paths, doppler_hz = CHANNELS[run % 4]
        tdd, beside = 1 if run % 3 == 0 else None, run >= 8
        others = [Station(7, 10, tdd=tdd, load=rng.choice([0, 1]))] if beside else []
        station = Station(100 + run, 0, tdd=tdd, paths=paths, doppler_hz=doppler_hz, load=0)
        station = replace(station, boost_db=3, delay_us=rng.choice([0, 20 if tdd else 1234]))
        radio = with_errors(Radio(), rng)
        made = [
            make_block([*others, replace(station, snr_db=snr_db + 8 * beside)], radio, rng)
            for snr_db in np.r_[0, np.linspace(-6, -26, 11)]
        ]
        blocks, truth = [block for block, _ in made], np.array([true[-1, 0] for _, true in made])
        readings = read(blocks)
        margins["known"] += list(rows_of(readings, station.pci)["limit_dbfs"] - truth)
        for block, true_dbfs in zip(blocks[1:6], truth[1:6], strict=True):
            if station.pci not in pcis_of(readings := read([block])):
                margins["searched for"].append(readings.blocks["limit_dbfs"][0] - true_dbfs)
        empty, _ = make_blocks(others, radio, 4, run)
        tracker = CellTracker(1.92e6)
        for block in empty * 4:
            tracker.read(block)
        for block, true_dbfs in list(zip(blocks, truth, strict=True))[::-1]:
            if station.pci in pcis_of(readings := tracker.read(block)):
                break
            margins["unknown"].append(readings.blocks["limit_dbfs"][0] - true_dbfs)
    for name, values in margins.items():
        values = np.array(values)[np.isfinite(values)]
        print(
            f"{name}: {(values < 0).sum()} of {len(values)} limits below the truth; least margin "
            f"{values.min():.1f} dB, median {np.median(values):.1f} dB"
        )


def channels():
    """Whether a scan names the true channel, with one crystal for carrier and clock."""
    rng, counts = np.random.default_rng(6000), np.zeros(4, int)
    for run in range(40):
        paths, doppler_hz = CHANNELS[run % 4]
        ppm, true_hz = rng.uniform(-70, 70), 1842.5e6
        station = Station(int(rng.integers(504)), 5, paths=paths, doppler_hz=doppler_hz)
        samples, _ = make_block([station], Radio(1.92e6, 0.04, -ppm * 1e-6 * true_hz, ppm), rng)
        (carrier,) = find_carriers(samples, 1.92e6, true_hz)
        listed = carrier.frequencies_hz
        counts += [1, listed[0] == true_hz, listed == (true_hz,), true_hz not in listed]
    print(
        "Of {} scans, the true channel was first in {}, alone in {}, absent in {}".format(*counts)
    )


PARTS = (real, mixed, levels, false_without_cells, false_beside_a_cell, limits, channels)

if __name__ == "__main__":
    by_name = {part.__name__: part for part in PARTS}
    with threadpool_limits(1):
        for name in sys.argv[1:] or by_name:
            by_name[name]()
