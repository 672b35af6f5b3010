"""The simulated radio on a bench whose clock the test turns by hand."""

import numpy as np
import pytest

from radiosurvey.sim.bench import Bench, Setup, Slot
from radiosurvey.sim.radios import uhd_types as types
from radiosurvey.sim.radios.usrp import MultiUSRP
from radiosurvey.sim.world.beacon import World
from tests.builders import survey

Code = types.RXMetadataErrorCode


@pytest.fixture
def bench(tmp_path):
    bench = Bench.create(tmp_path, Setup(survey=survey()))
    for step in range(4096):
        bench.advance(step, (2.0, 5.0, 7.0), False)
    bench.state[Slot.TIME_S] = 0
    return bench


def radio(
    bench, arguments="master_clock_rate=40e6,num_recv_frames=512,num_send_frames=512", lo_hz=3e6
):
    usrp = MultiUSRP(bench, f"type=b200,{arguments}")
    usrp.set_rx_rate(5e6), usrp.set_tx_rate(5e6), usrp.set_rx_gain(40), usrp.set_tx_gain(75)
    usrp.set_rx_freq(types.TuneRequest(918e6, lo_hz)), usrp.set_tx_freq(types.TuneRequest(918e6))
    return usrp


def order(streamer, time_s, count=50_000):
    command = types.StreamCMD(types.StreamMode.num_done)
    command.num_samps, command.stream_now, command.time_spec = count, False, types.TimeSpec(time_s)
    streamer.issue_stream_cmd(command)


def results(bench, streamer, count):
    bench.state[Slot.TIME_S] += 0.1
    metadata, buffer = types.RXMetadata(), np.zeros(50_000, np.uint32)
    return [(streamer.recv(buffer, metadata), metadata.error_code) for _ in range(count)], buffer


def spectrum_of_tone(bench, usrp):
    tone = (0.5 * np.exp(2j * np.pi * 0.1 * np.arange(100_000))).astype(np.complex64)
    usrp.get_tx_stream(types.StreamArgs("fc32", "sc16")).send(tone, types.TXMetadata())
    streamer = usrp.get_rx_stream(types.StreamArgs("sc16", "sc16"))
    order(streamer, 0.005)
    levels = results(bench, streamer, 1)[1].view(np.int16)
    assert not (levels % 16).any()
    return np.abs(np.fft.fft(levels.astype("f4").view("c8") / 32767 * np.hanning(50_000))) / 25_000


def test_what_is_sent_arrives_shifted_by_the_oscillators_and_scaled_by_the_paths(bench):
    spectrum = spectrum_of_tone(bench, radio(bench))
    error = bench.setup.clock_error("beacon") - bench.setup.clock_error("receiver")
    assert spectrum.argmax() * 100 == pytest.approx(500e3 + 918e6 * error, abs=100)
    gains, delays_s = World(survey(), 0).paths(np.array([2.0, 5.0, 7.0]))
    expected = 0.5 * 100 * abs(np.sum(gains * np.exp(-2j * np.pi * 500e3 * delays_s)))
    assert np.sqrt(np.sum(spectrum[4800:5200] ** 2) / 1.5) == pytest.approx(expected, rel=0.02)
    assert spectrum[-5200:-4800].max() < 0.003 * spectrum.max()


def test_without_an_lo_offset_the_image_is_in_the_band(bench):
    spectrum = spectrum_of_tone(bench, radio(bench, lo_hz=0))
    assert spectrum[-5200:-4800].max() > 0.02 * spectrum.max()


def test_the_default_usb_buffer_overflows_within_a_block(bench):
    streamer = radio(bench, "master_clock_rate=40e6").get_rx_stream(
        types.StreamArgs("sc16", "sc16")
    )
    order(streamer, 0.01)
    assert results(bench, streamer, 2)[0] == [(32_640, Code.none), (0, Code.overflow)]


def test_a_late_command_gives_one_error_and_the_next_still_runs(bench):
    streamer = radio(bench).get_rx_stream(types.StreamArgs("sc16", "sc16"))
    bench.state[Slot.TIME_S] = 1.0
    order(streamer, 0.5), order(streamer, 1.01)
    assert results(bench, streamer, 2)[0] == [(0, Code.late), (50_000, Code.none)]


def test_misuse_shows(bench):
    assert radio(bench, "").get_rx_rate() == pytest.approx(16e6 / 3)
    with pytest.raises(RuntimeError, match="No devices found"):
        MultiUSRP(bench, "")
    with pytest.raises(TypeError):
        streamer = radio(bench).get_rx_stream(types.StreamArgs("sc16", "sc16"))
        streamer.recv(np.zeros(100, np.int16), types.RXMetadata())
