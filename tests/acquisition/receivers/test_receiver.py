"""The receive loop against a scripted streamer. Every sample holds its own tick."""

from itertools import cycle, groupby, islice
from types import SimpleNamespace
from unittest.mock import MagicMock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from radiosurvey.acquisition.core.errors import RadioError
from radiosurvey.acquisition.receivers.radio.linearity import Triples
from radiosurvey.acquisition.receivers.radio.schedule import Schedule
from radiosurvey.acquisition.receivers.usrp.receiver import UsrpReceiver
from radiosurvey.sim.radios import uhd_types
from radiosurvey.sim.radios.uhd_types import RXMetadataErrorCode as Code
from tests.builders import hardware_with, stepping, survey

FATES = ["whole", "in_parts", "late", "overflow", "hole", "no_head", "vanished", "no_tail"]


class Streamer:
    def __init__(self, fates, delays):
        self.fates, self.delays, self.script, self.now = iter(fates), iter(delays), [], 0

    def issue_stream_cmd(self, command):
        assert not command.stream_now
        start = command.time_spec.to_ticks(5e6) + next(self.delays, 7.125)
        end, cut = start + command.num_samps, start + 6000
        self.script += {
            "whole": [(start, end)],
            "in_parts": [(start, cut), (cut, end - 3), (end - 3, end)],
            "late": [Code.late],
            "overflow": [(start, cut), Code.overflow],
            "hole": [(start, cut), Code.overflow, (cut + 2040, end)],
            "no_head": [Code.overflow, (cut, end)],
            "vanished": [],
            "no_tail": [(start, cut)],
        }[next(self.fates, "whole")]

    def recv(self, buffer, metadata, timeout):
        step = self.script.pop(0) if self.script else Code.timeout
        metadata.error_code = step if isinstance(step, Code) else Code.none
        if isinstance(step, Code):
            return 0
        start, end = step
        count = min(len(buffer), round(end - start))
        if count < round(end - start):
            self.script.insert(0, (start + count, end))
        buffer[:count] = np.arange(count) + int(start + 0.5)
        metadata.time_spec, self.now = uhd_types.TimeSpec(start / 5e6), start + count
        return count


def blocks(
    fates,
    count,
    rate_hz=5e6,
    delays=(),
    test_every=1,
    host_late=0,
    gains=None,
    steps=(918e6,),
    tunes=None,
):
    """`gains` and `tunes` get the tick and the value of each change, `host_late` samples late."""
    tunes = [] if tunes is None else tunes
    usrp, streamer, gains = MagicMock(), Streamer(fates, delays), [] if gains is None else gains
    usrp.get_rx_stream.return_value = streamer
    usrp.get_time_now = lambda: uhd_types.TimeSpec((streamer.now + host_late) / 5e6)
    usrp.set_rx_gain = lambda gain, _: gains.append(
        (streamer.now + host_late * len(gains[:1]), gain)
    )
    usrp.get_rx_gain = lambda _: gains[-1][1]
    usrp.set_rx_freq = lambda request, _: tunes.append(
        (streamer.now and streamer.now + host_late, request.target_freq)
    )
    usrp.get_rx_rate.return_value, usrp.get_rx_freq = rate_hz, lambda _: tunes[-1][1]
    module = SimpleNamespace(MultiUSRP=lambda _: usrp, StreamArgs=uhd_types.StreamArgs)
    uhd = SimpleNamespace(types=uhd_types, usrp=module, __version__="4.8")
    receiver = UsrpReceiver(hardware_with(uhd), stepping(survey(), steps))
    receiver.start(Schedule(5_000_000, 5e6 / 15, test_every), 0)
    return [receiver.next_block() for _ in range(count)]


@given(
    st.lists(st.sampled_from(FATES), min_size=1, max_size=6),
    st.lists(st.integers(-8, 2000).map(lambda eighths: eighths / 8 + 0.01), max_size=8),
)
def test_every_slot_is_whole_and_in_place_or_counted_as_lost(fates, delays):
    received = blocks(fates, len(fates) + 2, delays=delays)
    assert [block.slot for block in received] == list(range(len(fates) + 2))
    assert np.diff([block.tick for block in received]) == pytest.approx(333_333, abs=252)
    for block, fate in zip(received, [*fates, "whole", "whole"], strict=True):
        if fate in ("whole", "in_parts"):
            np.testing.assert_array_equal(block.samples, block.tick + np.arange(20_000))
        else:
            assert block.samples is None and block.lost_to


@pytest.mark.parametrize("delay", [1, 7.125, 7.5, 41.875])
def test_bursts_stamped_late_lose_nothing(delay):
    received = blocks(["in_parts"] * 30, 30, delays=[delay] * 50)
    assert [block.lost_to for block in received] == [""] * 30


@given(st.integers(0, 2_000_000))
def test_a_block_states_the_gain_that_it_had_however_late_the_host(host_late):
    gains = []
    received = blocks([], 40, test_every=20, host_late=host_late, gains=gains)
    assert {block.step_db for block in received} == {0, 10}
    for block in received:
        ends = block.tick, block.tick + 20_000
        first, last = ([gain for tick, gain in gains if tick <= end][-1] for end in ends)
        if block.samples is None:
            assert block.is_test
        else:
            assert first == last == 40 - block.step_db
    if host_late < 300_000:  # It changed the gain within the pause between two bursts.
        assert [block.slot for block in received if block.is_test] == [2, 22]


@given(st.integers(0, 1_000_000), st.integers(2, 4))
def test_a_block_states_the_frequency_that_it_had_and_none_is_starved(host_late, count):
    steps, tunes, gains = tuple(800e6 + 5e6 * n for n in range(count)), [], []
    received = blocks([], 60, 5e6, (), 20, host_late, gains, steps, tunes)
    whole = [block for block in received if block.samples is not None]
    for block in whole:
        settled = block.tick - 0.01 * 5e6
        assert not any(settled < tick <= block.tick + 20_000 for tick, _ in tunes)
        assert block.frequency_hz == [hz for tick, hz in tunes if tick <= block.tick][-1]
    visited = [hz for hz, _ in groupby(block.frequency_hz for block in whole)]
    assert len(visited) > 2 * count and visited == list(islice(cycle(steps), len(visited)))
    assert {tick for tick, _ in tunes if tick} <= {tick for tick, _ in gains}
    assert len(list(filter(None, map(Triples().add, received)))) >= 1
    if host_late < 250_000:
        assert len(whole) == 60


def test_losses_are_explained():
    received = blocks(["overflow", "late", "whole", "hole"], 4)
    assert [block.lost_to for block in received] == ["overflow", "late", "", "overflow"]


def test_a_silent_radio_is_an_error():
    with pytest.raises(RadioError, match="sends no samples"):
        blocks(["vanished"] * 50, 10)


def test_a_coerced_rate_is_an_error():
    with pytest.raises(RadioError, match="sample_rate_hz"):
        blocks([], 1, rate_hz=5.333e6)
