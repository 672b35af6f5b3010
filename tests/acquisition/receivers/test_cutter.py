"""Blocks cut from a stream, against the true number of every sample."""

from itertools import cycle, islice

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from radiosurvey.acquisition.core.errors import RadioError
from radiosurvey.acquisition.receivers.soapy.models import MODELS
from tests.scripted_soapy import Scripted

SHORT = {"block_samples": 20_000}
STEPS = (800e6, 801e6, 802e6)
EVENTS = st.lists(
    st.tuples(st.floats(0.3, 3), st.sampled_from([0.0005, 0.002, 0.003, 0.006, 0.016, 0.1, 0.45])),
    max_size=4,
)


def whole(blocks):
    return [block for block in blocks if block.samples is not None]


@pytest.mark.parametrize("driver", MODELS)
def test_a_steady_stream_loses_nothing(driver):
    radio = Scripted(driver)
    blocks = list(radio.record(3))
    assert [block.slot for block in whole(blocks)] == list(range(45))
    assert np.diff([b.tick for b in blocks]) / radio.model.rate_hz == pytest.approx(
        1 / 15, abs=1e-3
    )
    assert all((np.diff(block.samples) == 1).all() for block in blocks)
    assert max(map(radio.error_s, blocks)) < 0.001


@pytest.mark.parametrize("ppm", [-120, 120])
def test_blocks_stay_in_place_over_a_long_recording(ppm):
    radio = Scripted("rtlsdr", ppm, losses=[(100, 0.02)])  # Counting alone would be 24 ms off.
    blocks = whole(radio.record(200, blocks_per_s=2, block_samples=2000))
    assert len(blocks) >= 399 and max(map(radio.error_s, blocks)) < 0.001


@settings(max_examples=40)
@example("bladerf", [], [(1.5, 0.016), (1.5, 0.45)], 0)
@given(st.sampled_from(list(MODELS)), EVENTS, EVENTS, st.integers(0, 99))
def test_losses_and_stalls_lose_blocks_but_misplace_none(driver, losses, stalls, seed):
    radio = Scripted(driver, 120 * (-1) ** seed, losses, stalls, 0.002, seed)
    blocks = list(radio.record(6.5, **SHORT))
    assert [block.slot for block in blocks] == list(range(len(blocks)))
    assert (np.diff([block.tick for block in whole(blocks)]) >= 20_000).all()
    assert max(map(radio.error_s, whole(blocks))) < 0.005
    assert {block.lost_to for block in blocks} <= {"", "overflow"}
    assert len(whole(blocks[-10:])) == 10


@pytest.mark.parametrize("driver", ["rtlsdr", "plutosdr"])
def test_a_stall_loses_blocks_only_if_the_queue_overflows(driver):
    assert len(whole(Scripted(driver, stalls=[(1, 0.2)]).record(3, **SHORT))) == 45
    assert 15 <= len(whole(Scripted(driver, stalls=[(1, 1.2)]).record(3, **SHORT))) <= 33


def test_a_silent_loss_costs_a_third_of_a_second():
    lost = [b.slot for b in Scripted("rtlsdr", losses=[(2, 0.01)]).record(3) if b.lost_to]
    assert lost == list(range(lost[0], lost[-1] + 1)) and len(lost) <= 5


@settings(max_examples=25)
@given(st.sampled_from(list(MODELS)), EVENTS, EVENTS, st.sampled_from([5, 30]))
def test_a_block_holds_nothing_from_before_the_tuner_settled(driver, losses, stalls, blocks_per_s):
    radio = Scripted(driver, -120, losses, stalls)
    blocks = whole(radio.record(6, STEPS, blocks_per_s=blocks_per_s, **SHORT))
    assert len(blocks) > 6
    assert [block.frequency_hz for block in blocks] == list(islice(cycle(STEPS), len(blocks)))
    for block in blocks:
        first_s, last_s = radio.true_s(block)
        _, done_s, frequency_hz = [tune for tune in radio.tunes if tune[0] < last_s][-1]
        assert frequency_hz == block.frequency_hz and done_s + radio.model.settle_s <= first_s
        assert radio.error_s(block) < 0.005


@pytest.mark.parametrize("driver", MODELS)
def test_stepping_at_a_pace_that_fits_loses_nothing(driver):
    assert len(whole(Scripted(driver).record(4, STEPS, blocks_per_s=5))) == 20


def test_slots_that_the_tuner_misses_say_so():
    causes = [block.lost_to for block in Scripted("rtlsdr").record(2, STEPS, blocks_per_s=40)]
    assert set(causes) == {"", "retuning"}


def test_a_wrong_rate_gives_no_blocks():
    assert not whole(Scripted("airspy", ppm=200_000).record(2, **SHORT))


def test_a_silent_radio_is_an_error():
    with pytest.raises(RadioError, match="sends no samples"):
        list(Scripted("rtlsdr", losses=[(1, 60)]).record(3))
