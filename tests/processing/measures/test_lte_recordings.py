"""The LTE measure on live networks, against the answers of the recordings' author."""

import numpy as np
import pytest

from radiosurvey.processing.measures.lte.air.carriers import find_carriers
from radiosurvey.processing.sets.flags import Flag
from tests.lte_recordings import NOT_LTE, STATED, cut, load
from tests.lte_scores import mixed_in, pcis_of, read, rows_of, varied_blocks

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


@pytest.mark.parametrize("name", STATED)
def test_every_stated_cell_is_heard_in_every_block(data, name):
    samples, rate_hz, _ = load(data, f"lte/{name}")
    blocks = cut(samples, rate_hz, gap_s=0.0 if "wide" in name else 0.1237)
    readings = read(blocks, rate_hz)
    for pci in STATED[name]:
        rows = rows_of(readings, pci)
        assert len(rows) == len(blocks) and (rows["evidence"] > 100).all()
        assert set(rows[["duplex", "ports", "resource_blocks"]].tolist()) == {(name[:3], 2, 100)}
    for pci in pcis_of(readings) - set(STATED[name]):  # Chance would not repeat itself.
        assert (rows_of(readings, pci)["evidence"] > 0).sum() >= len(blocks) / 2


def test_cells_stated_to_be_within_1_db_are(data):
    readings = read(cut(*load(data, "lte/fdd-1860-strong")[:2])[:2])
    first, second = (rows_of(readings, pci)["rsrp_dbfs"].mean() for pci in (142, 86))
    assert abs(first - second) < 1


def test_a_clipped_recording_has_levels(data):
    readings = read(cut(*load(data, "lte/tdd-2565")[:2])[:3])
    first, *others = (rows_of(readings, pci) for pci in STATED["tdd-2565"])
    assert (readings.cells["flags"] & Flag.DECLIPPED).all()
    assert all((first["rsrp_dbfs"] > rows["rsrp_dbfs"] + 3).all() for rows in others)


def test_a_recording_mixed_into_another_comes_back_at_its_level(data):
    host, guest = (cut(*load(data, f"lte/{name}")[:2])[:4] for name in ("tdd-1890", "tdd-2565"))
    assert (abs(mixed_in(host, guest, 29, -31)) < 1).all()


@pytest.mark.parametrize("name", NOT_LTE)
def test_other_signals_hold_no_cell(data, name):
    samples = load(data, name)[0]
    blocks = cut(samples, 1.92e6)[:6] + list(varied_blocks(samples, 3, np.random.default_rng(1)))
    assert not len(read(blocks, search_every=1).cells)


@pytest.mark.parametrize(("name", "channels"), [("tdd-1890", 1), ("tdd-2565", 3)])
def test_a_scan_names_the_channel_or_says_that_it_cannot(data, name, channels):
    """The second was recorded through a converter, whose error the sample clock does not show."""
    samples, rate_hz, frequency_hz = load(data, f"lte/{name}")
    (carrier,) = find_carriers(samples[:76_800], rate_hz, frequency_hz)
    assert carrier.frequency_hz == frequency_hz and len(carrier.frequencies_hz) == channels
    assert carrier.resource_blocks == 100 and carrier.cells["pci"][0] == STATED[name][0]
