"""The LTE measure on synthetic cells, from a generator that shares no code with it."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from radiosurvey.acquisition.core.errors import InputError
from radiosurvey.processing.measures.lte.air import coding
from radiosurvey.processing.measures.lte.air.carriers import find_carriers, scan_step_hz
from radiosurvey.processing.measures.lte.air.conditioning import condition
from radiosurvey.processing.measures.lte.air.oscillator import fit_carrier
from radiosurvey.processing.measures.lte.air.search import find_cells
from radiosurvey.processing.measures.lte.air.tracking import CellTracker
from radiosurvey.processing.sets.flags import NO_POWER, Flag
from tests.lte_scores import pcis_of, read, rms, rows_of, scores
from tests.lte_signals import ETU, EVA, NOISE_DBFS, Radio, Station, make_blocks

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
RADIO = Radio(offset_hz=-83e3, clock_ppm=95)
CAR = {"paths": EVA, "doppler_hz": 70}


@pytest.fixture(scope="module")
def lone():
    blocks, truth = make_blocks([Station(77, 10)], RADIO, 6, 1)
    return blocks, truth[:, 0, 0]


@pytest.mark.parametrize(("snr_db", "most_db"), [(0, 0.5), (-10, 1.5)])
@pytest.mark.parametrize("channel", [{}, {"paths": ETU, "doppler_hz": 300}], ids=["still", "car"])
def test_levels_are_right_and_their_errors_are_stated(snr_db, most_db, channel):
    (score,), false = scores([Station(411, snr_db, **channel)], RADIO, 10, 2)
    assert not false and np.isfinite(score.rsrp).all()
    assert max(rms(score.rsrp), rms(score.rsrq), rms(score.sinr)) < most_db
    assert 0.4 < rms(score.rsrp / score.stated) < 1.8


@pytest.mark.parametrize(
    ("station", "radio", "nominal_hz"),
    [
        (Station(0, 6, ports=1, resource_blocks=6), Radio(2.048e6, 0.01, -150e3, 120), 0),
        (Station(503, 6, ports=4, extended=True, **CAR), Radio(2.4e6, 0.04, 550e3, -120), 400e3),
        (Station(250, 6, ports=4, tdd=1, resource_blocks=75), Radio(2.5e6, 0.02, 7e3, 3), 0),
        (Station(8, 6, tdd=6, extended=True, pilot_symbols=8), Radio(3e6, 0.04, -9e5, 0), -8e5),
        (Station(31, 6, resource_blocks=100), Radio(10e6, 0.02, 3.1e6, 40, dc=5), 3e6),
        (Station(32, 6, resource_blocks=15), Radio(30.72e6, 0.01, 11e3, -60), 0),
        (Station(33, 6, resource_blocks=25), Radio(1.92e6, 0.13, 2e4, 118), 0),
        (Station(34, 6), Radio(2_000_000.05, 0.03, -4e4, 20, dc=3, counts_rms=1.5), 0),
    ],
)
def test_any_cell_on_any_radio(station, radio, nominal_hz):
    (score,), false = scores([station], radio, 2, 3, carrier_offset_hz=nominal_hz)
    assert not false
    offset_hz = radio.offset_hz / (1 + radio.clock_ppm * 1e-6) - nominal_hz  # By its own clock
    for row in score.rows:
        assert (row["ports"], row["resource_blocks"]) == (station.ports, station.resource_blocks)
        assert row["duplex"] == ("fdd" if station.tdd is None else "tdd")
        assert row["extended_prefix"] == station.extended
        assert row["offset_hz"] == pytest.approx(offset_hz, abs=20 + station.doppler_hz)
    assert (abs(score.rsrp) < 0.5).all()


def test_the_levels_of_an_idle_and_a_loaded_cell_are_those_of_the_textbook():
    """With one port, 2 or all 12 subcarriers of a resource block are in use."""
    for load, rsrq_db in ((0, -3.01), (1, -10.79)):
        blocks, _ = make_blocks([Station(5, 25, ports=1, load=load)], Radio(), 1, 4)
        (row,) = read(blocks).cells
        assert row["rsrp_dbfs"] == pytest.approx(NOISE_DBFS + 25, abs=0.05)
        assert row["sinr_db"] == pytest.approx(25, abs=0.6)
        assert row["rsrq_db"] == pytest.approx(rsrq_db, abs=0.6)  # The MIB adds to an idle cell.
        assert row["rssi_dbfs"] == pytest.approx(row["rsrp_dbfs"] + 7.78 - row["rsrq_db"], abs=0.01)


@pytest.mark.parametrize("configuration", range(7))
def test_a_loud_uplink_is_not_measured(configuration):
    station = Station(60, 5, tdd=configuration, pilot_symbols=(3, 9, 12)[configuration % 3])
    (score,), false = scores([station], replace(RADIO, uplink_db=40), 2, 5)
    assert not false and (abs(np.array([score.rsrp, score.rsrq, score.sinr])) < 1).all()


@pytest.mark.parametrize(
    ("snr_db", "subframes"),
    [(0, tuple(n for n in range(40) if n % 10 in (1, 2, 3, 6, 7, 8))), (22, (1, 2, 21))],
)
def test_mbsfn_subframes_are_not_measured(snr_db, subframes):
    (score,), _ = scores([Station(90, snr_db, mbsfn=subframes)], RADIO, 3, 6)
    assert (abs(score.rsrp) < 0.5).all() and (abs(score.sinr) < 1).all()


@pytest.mark.parametrize(
    ("step", "kind", "most_db"),
    [(1, {}, 1.5), (2, {"tdd": 2}, 2), (3, CAR, 0.2), (6, CAR, 0.2), (12, {"ports": 4}, 0.2)],
)
def test_a_cell_15_db_under_another_with_the_same_timing(step, kind, most_db):
    stations = [Station(100, 30, **kind), Station(100 + step, 15, **kind)]
    (strong, weak), false = scores(stations, RADIO, 4, 7)
    assert not false and np.isfinite(weak.rsrp).all()
    assert rms(strong.rsrp) < 0.1 and rms(weak.rsrp) < most_db and rms(weak.sinr) < most_db + 0.2
    assert weak.rows["resource_blocks"][0] == 50  # Its MIB lies under the other's.


def test_cells_with_timings_of_their_own():
    stations = [Station(1, 20), Station(4, 16, delay_us=5), Station(7, 13, delay_us=3333, **CAR)]
    found, false = scores(stations, RADIO, 3, 8)
    assert not false and all((abs(score.rsrp) < 1).all() for score in found)


def test_a_cell_whose_port_0_has_faded_is_listed_with_a_limit():
    (score,), _ = scores([Station(9, -30, port_1_db=35, sync_port=1)], RADIO, 2, 9)
    assert score.rows["flags"].tolist() == [Flag.BELOW_LIMIT] * 2 and (score.limit > 0).all()
    assert (score.rows["evidence"] > 0).all()


@pytest.mark.parametrize(
    "station",
    [
        Station(123, 40, load=0),
        Station(109, 40, load=0, extended=True, paths=ETU, doppler_hz=300),
        Station(124, 40, ports=4, paths=ETU, doppler_hz=300),
        Station(125, 40, tdd=2, load=0.3, **CAR),
    ],
)
def test_a_strong_cell_makes_no_false_one(station):
    (score,), false = scores([station], RADIO, 5, 10, search_every=1)
    assert not false and (abs(score.rsrp) < 0.1).all()


@pytest.mark.parametrize("extended", [False, True])
def test_an_idle_cell_is_not_mistaken_for_its_alias_4_khz_away(extended):
    station = Station(205, 40, ports=1, load=0, extended=extended, **CAR)
    block = condition(make_blocks([station], RADIO, 1, 17)[0][0], 1.92e6, 0)
    (cell,) = find_cells(block, [], wide=True)
    found, gain = fit_carrier(block, replace(cell, offset_hz=-79e3), 4)
    assert found.offset_hz == pytest.approx(-83e3, abs=100) and gain > 50


def test_noise_holds_no_cell_and_every_block_has_a_limit():
    readings = read(make_blocks([], RADIO, 6, 11)[0])
    above_db = readings.blocks["limit_dbfs"] - NOISE_DBFS
    assert not len(readings.cells) and readings.blocks["searched"].sum() == 3
    assert (above_db > -6).all() and (above_db < 8).all()


def test_a_cell_that_fades_away_gets_limits_above_its_level():
    strong, levels_db = Station(1, 15), (10, 0, -8, -12, -20, -40)
    weak = [Station(200, level_db, delay_us=777, **CAR) for level_db in levels_db]
    blocks = [make_blocks([strong, cell], RADIO, 1, n)[0][0] for n, cell in enumerate(weak)]
    rows = rows_of(read(blocks), 200)
    assert (rows["flags"][:2] == 0).all() and (rows["flags"][2:] == Flag.BELOW_LIMIT).all()
    limits_db = rows["limit_dbfs"][2:] - NOISE_DBFS
    assert np.isnan(rows["rsrp_dbfs"][2:]).all()
    assert (limits_db > levels_db[2:]).all() and (limits_db < 15 - 6).all()


def test_a_cell_that_comes_between_searches_is_under_the_limit_and_is_read_afterwards(lone):
    both, truth = make_blocks([Station(77, 10), Station(30, 6, delay_us=2500)], RADIO, 3, 12)
    blocks, tracker = lone[0][:5] + both, CellTracker(1.92e6)
    live = [tracker.read(block) for block in blocks]
    assert [len(readings.cells) for readings in live] == [1] * 7 + [2]
    assert live[7].cells["block"].tolist() == [7, 7]
    assert live[5].blocks["limit_dbfs"][0] > truth[0, 1, 0]
    rows = rows_of(read(blocks), 30)
    assert rows["rsrp_dbfs"][5:] == pytest.approx(truth[:, 1, 0], abs=0.7)
    assert (rows["flags"][:5] == Flag.BELOW_LIMIT).all()
    assert (rows["limit_dbfs"][:5] < truth[0, 1, 0]).all()


@pytest.mark.parametrize("jump_hz", [700, 2000, 4000, 60_000])
def test_a_carrier_that_jumps_is_found_again(lone, jump_hz):
    later, _ = make_blocks([Station(77, 10)], replace(RADIO, offset_hz=-83e3 + jump_hz), 2, 13)
    rows = read(lone[0][:4] + later).cells
    assert rows["rsrp_dbfs"] == pytest.approx(NOISE_DBFS + 10, abs=0.2)
    assert rows["offset_hz"][4:] == pytest.approx(-83e3 + jump_hz, abs=20)


@pytest.mark.parametrize("at", [15_000, 40_000, 66_000])
def test_samples_lost_within_a_block_do_not_lower_the_level(lone, at):
    blocks, truth = lone
    spliced = np.r_[blocks[1][:at], blocks[2][at:]]
    rows = read([spliced, blocks[0], spliced]).cells
    assert rows["flags"].tolist() == [Flag.TIMING_JUMP, 0, Flag.TIMING_JUMP]
    assert rows["rsrp_dbfs"] == pytest.approx(truth[0], abs=0.2)


def test_bursts_and_a_tone_are_cut_out(lone):
    blocks, truth = lone
    burst, n = blocks[1].copy(), np.arange(len(blocks[1]))
    burst[30_000:36_000] += 30 * make_blocks([], RADIO, 1, 14)[0][0][:6000]
    tone = blocks[2] + (0.05 * np.exp(2j * np.pi * (-83e3 + 9 * 15e3 + 20) / 1.92e6 * n))
    rows = read([blocks[0], burst, tone]).cells
    assert rows["flags"].tolist() == [0, Flag.BLANKED, Flag.NARROWBAND]
    assert rows["rsrp_dbfs"] == pytest.approx(truth[0], abs=0.2)


def test_clipping_gives_the_right_level_or_none():
    (light,), _ = scores([Station(5, 3)], replace(RADIO, counts_rms=70), 2, 15)
    assert (light.rows["flags"] == Flag.DECLIPPED).all() and (abs(light.sinr) < 1).all()
    assert (abs(light.rsrp) < np.minimum(2 * light.stated, 0.4)).all()
    (clean,), _ = scores([Station(5, 30)], replace(RADIO, counts_rms=62), 2, 15)
    assert (abs(clean.rsrp) < 0.3).all() and np.isnan(clean.sinr).all()
    (heavy,), _ = scores([Station(5, 20)], replace(RADIO, counts_rms=150), 2, 15)
    assert (heavy.rows["flags"] == Flag.CLIPPED).all() and (heavy.rows["ports"] == 2).all()
    assert np.isnan([heavy.rsrp, heavy.rsrq, heavy.sinr, heavy.limit]).all()


def test_bad_blocks_are_flagged_and_the_cell_is_kept(lone):
    good, broken = lone[0][0], lone[0][1].copy()
    broken[5] = np.nan
    bad = [None, broken, good[:5000], good[:0], np.zeros_like(good), np.ones_like(good)]
    readings = read([good, *bad, good.astype(complex)])
    flags = [0, Flag.LOST, *[Flag.CORRUPT] * 5, 0]
    assert readings.cells["flags"].tolist() == readings.blocks["flags"].tolist() == flags
    assert np.isnan(readings.cells["limit_dbfs"]).all()
    assert np.isnan(readings.blocks["limit_dbfs"][1:-1]).all()
    assert not len(read([]).cells)


@settings(max_examples=12)
@given(
    st.integers(11_520, 40_000), st.floats(0, 1), st.floats(0, 1), st.sampled_from([0, 1e-4, 30])
)
def test_any_damage_gives_a_level_or_a_flag(lone, length, start, stop, gain):
    damaged = lone[0][1][:length].copy()
    damaged[int(start * length) : int(stop * length)] *= gain
    readings = read([lone[0][0][:20_000], damaged])
    assert pcis_of(readings) == {77}
    assert np.isfinite(readings.cells["rsrp_dbfs"][1]) != bool(
        readings.cells["flags"][1] & NO_POWER
    )


@given(
    st.integers(0, 2**24 - 1), st.sampled_from([1, 2, 4]), st.sets(st.integers(0, 119), max_size=6)
)
def test_the_mib_code_corrects_errors(message, ports, wrong):
    bits = coding.with_check_sum(message, ports)
    word = coding.encode(bits).astype(float)
    word[list(wrong)] *= -1
    assert (coding.decode(word[None])[0] == bits).all()


def test_a_tuning_that_cannot_hold_the_carrier_is_refused():
    with pytest.raises(InputError, match=r"1\.92 MS/s or more, not 1\.024"):
        CellTracker(1.024e6)
    with pytest.raises(InputError, match=r"tune within 652\.5 kHz"):
        CellTracker(2.4e6, 700e3)
    with pytest.raises(InputError, match="cannot be searched"):
        find_carriers(np.zeros(96_000, np.complex64), 2.4e6, 806e6)


@pytest.mark.parametrize(("ppm", "tuned_hz"), [(65, 1842.2e6), (-8, 1842.9e6)])
def test_a_scan_names_the_channel_although_the_oscillator_is_off(ppm, tuned_hz):
    true_hz = 1842.5e6
    assert abs(true_hz - tuned_hz) < scan_step_hz(2.4e6) / 2
    radio = Radio(2.4e6, 0.04, true_hz / (1 + ppm * 1e-6) - tuned_hz, ppm)
    stations = [Station(11, 2, resource_blocks=75), Station(300, 6, resource_blocks=75)]
    (carrier,) = find_carriers(make_blocks(stations, radio, 1, 16)[0][0], 2.4e6, tuned_hz)
    assert carrier.frequencies_hz == (true_hz,) and carrier.resource_blocks == 75
    assert carrier.cells["pci"].tolist() == [300, 11]
    assert carrier.cells["offset_hz"] == pytest.approx(-ppm * 1e-6 * true_hz, abs=30)
    assert abs(carrier.clock_ppm - ppm) < 3 * carrier.clock_error_ppm < 10


def test_a_scan_finds_two_carriers_in_one_tuning():
    low, high = (
        make_blocks([Station(pci, 8, resource_blocks=6)], Radio(3e6, 0.02, hz), 1, pci)[0][0]
        for pci, hz in ((1, -700e3), (2, 700e3))
    )
    carriers = find_carriers(low + high, 3e6, 800e6)
    assert [(c.frequency_hz, *c.cells["pci"]) for c in carriers] == [(799.3e6, 1), (800.7e6, 2)]
