"""The base of all measures of samples, through a measure with two rows for each block."""

import numpy as np
import pytest

from radiosurvey.acquisition.core.errors import InputError
from radiosurvey.processing.measures.base import Request
from radiosurvey.processing.measures.calibration import combined
from radiosurvey.processing.measures.sampled import Estimator, Readings, SampledSource
from tests.builders import write_sigmf
from tests.signals import noise

LEVELS = ("power_dbfs", "std_error_db", "noise_dbfs", "limit_dbfs")


def halves(blocks):
    table = np.zeros(
        2 * len(blocks), [("block", int), ("flags", "u4"), *((n, float) for n in LEVELS)]
    )
    table["block"] = np.arange(len(table)) // 2
    parts = (half for n in range(len(blocks)) for half in blocks.read(n).reshape(2, -1))
    table["power_dbfs"] = [10 * np.log10(np.mean(np.abs(half) ** 2)) for half in parts]
    return table


class Halves(SampledSource):
    origin = "halves"

    def estimator(self, request):
        return Estimator(halves, ())

    def readings(self, table, block):
        assert block.tolist() == np.repeat(range(len(self.blocks)), 2).tolist()
        return Readings({"value_db": table["power_dbfs"][::2], "flags": table["flags"][::2]}, {})


def recording(path, levels_dbfs, tuned_hz, cycles=0.2, count=10_000):
    rng, carrier = np.random.default_rng(0), np.exp(2j * np.pi * cycles * np.arange(count))
    blocks = [10 ** (db / 20) * carrier + noise(rng, count, 1e-8) for db in levels_dbfs]
    write_sigmf(path, np.array(blocks), "cf32_le", lambda n: {"core:frequency": tuned_hz[n]})
    return path


def measured(path, **options):
    source = Halves(path, None, Request(**options))
    return source.assemble([chunk.work() for chunk in source.chunks()])


def test_rows_keep_their_blocks_across_chunks(tmp_path):
    levels_dbfs = np.linspace(-40, -10, 310)
    path = recording(tmp_path / "a.sigmf-meta", levels_dbfs, [1e8] * 310, count=1000)
    assert measured(path).rows["value_db"] == pytest.approx(levels_dbfs, abs=0.01)
    with pytest.raises(InputError, match="--subbands has no effect on the measure halves"):
        measured(path, subbands=2)


def test_a_generator_calibrates_each_tuning_at_which_it_is_heard(tmp_path):
    def reference(name, *arguments, **options):
        path = recording(tmp_path / f"{name}.sigmf-meta", *arguments, **options)
        return path, Halves(path, None, Request()).calibrate(-50)

    steps_hz = [1e8, 2e8] * 12
    flight = recording(tmp_path / "a.sigmf-meta", [-30] * 4, steps_hz)
    low = reference("low", [-20, -200] * 6, steps_hz)
    high = reference("high", [-200, -23] * 6, steps_hz)
    moved = reference("moved", [-20, -200] * 6 + [-200, -23] * 6, steps_hz)
    for references in ([low, high], [moved]):
        result = measured(flight, calibration=combined(references))
        assert result.unit == "dBm"
        assert result.rows["value_db"] == pytest.approx([-60, -57] * 2, abs=0.02)
    with pytest.raises(InputError, match="it is tuned to 200 MHz"):
        measured(flight, calibration=low[1])
    with pytest.raises(InputError, match=r"differ by 2\.0 dB"):
        combined([low, reference("other", [-22] * 6, [1e8] * 6)])
    with pytest.raises(InputError, match="varies"):
        reference("fading", range(-30, -20), [1e8] * 10)
    for level_dbfs, cycles in ((-200, 0.2), (0, 0.2), (-20, 0.00005), (-20, 0.45)):
        with pytest.raises(InputError, match="generator's signal"):
            reference("useless", [level_dbfs] * 6, [1e8] * 6, cycles=cycles)
