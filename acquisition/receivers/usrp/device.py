"""Opens and tunes a USRP, and reads back what it really does."""

import math
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Generic, TypeVar

from radiosurvey.acquisition.core.errors import RadioError
from radiosurvey.acquisition.receivers.radio.interface import Tuning
from radiosurvey.acquisition.receivers.radio.settings import Band
from radiosurvey.acquisition.receivers.usrp.settings import UsrpOptions, UsrpSettings
from radiosurvey.acquisition.receivers.usrp.uhd_api import (
    RxStreamer,
    StreamArgs,
    TxStreamer,
    Uhd,
    Usrp,
)
from radiosurvey.acquisition.receivers.usrp.usb import IMAGES_ADVICE, why_no_radio

_MAX_MASTER_CLOCK_HZ = 56e6
_TOLERANCE_HZ = {"sample_rate_hz": 0.5, "frequency_hz": 100.0}
_USB_FRAMES = 512  # About 210 ms at 5 MS/s. The default, 6.5 ms, is a third of one block.


Streamer = TypeVar("Streamer")


@dataclass(frozen=True)
class OpenUsrp(Generic[Streamer]):
    """An open radio with its one streamer."""

    usrp: Usrp
    streamer: Streamer
    tuning: Tuning


@contextmanager
def uhd_errors(doing: str) -> Iterator[None]:
    """Turn the errors that UHD raises into a `RadioError` that says what was being done."""
    try:
        yield
    except (RuntimeError, LookupError, ValueError) as error:
        cause = " ".join(str(error).split())
        if "No devices found" in cause:
            cause = why_no_radio()
        elif re.search("Could not find (path for|the) image", cause):  # UHD's own advice is wrong.
            cause = f"its FPGA image is missing. {IMAGES_ADVICE}"
        raise RadioError(f"The radio failed while {doing}: {cause}") from None


def open_receiver(uhd: Uhd, settings: UsrpSettings, band: Band) -> OpenUsrp[RxStreamer]:
    """Open a USRP, and tune it to receive 16-bit samples at a fixed gain."""
    with uhd_errors("opening"):
        usrp = _open(uhd, settings, band, "num_recv_frames")
        usrp.set_rx_rate(band.sample_rate_hz, 0)
        # A streamer made before the first tune avoids a stale DC calibration.
        streamer = usrp.get_rx_stream(_stream_args(uhd, "sc16"))
        usrp.set_rx_antenna(settings.antenna, 0)
        for frequency_hz in reversed(band.frequencies_hz):  # Each must be within its reach.
            usrp.set_rx_freq(uhd.types.TuneRequest(frequency_hz, settings.lo_offset_hz), 0)
            _require_near("frequency_hz", frequency_hz, usrp.get_rx_freq(0))
        usrp.set_rx_bandwidth(band.sample_rate_hz + 2 * abs(settings.lo_offset_hz), 0)
        usrp.set_rx_agc(False, 0)
        usrp.set_rx_gain(settings.gain_db, 0)
        actual = usrp.get_rx_rate(0), usrp.get_rx_freq(0), usrp.get_rx_gain(0)
        return OpenUsrp(usrp, streamer, _verified(band, actual, usrp.get_usrp_rx_info(0)))


def open_transmitter(
    uhd: Uhd, settings: UsrpOptions, band: Band, gain_db: float
) -> OpenUsrp[TxStreamer]:
    """Open a USRP, and tune it to transmit complex64 samples."""
    with uhd_errors("opening"):
        usrp = _open(uhd, settings, band, "num_send_frames")
        usrp.set_tx_rate(band.sample_rate_hz, 0)
        streamer = usrp.get_tx_stream(_stream_args(uhd, "fc32"))
        usrp.set_tx_freq(uhd.types.TuneRequest(band.frequencies_hz[0], settings.lo_offset_hz), 0)
        usrp.set_tx_gain(gain_db, 0)
        actual = usrp.get_tx_rate(0), usrp.get_tx_freq(0), usrp.get_tx_gain(0)
        return OpenUsrp(usrp, streamer, _verified(band, actual, usrp.get_usrp_tx_info(0)))


def _open(uhd: Uhd, settings: UsrpOptions, band: Band, frames_key: str) -> Usrp:
    # A power-of-two decimation uses the half-band filters. An odd one droops by 4.5 dB or more.
    decimation = 2 ** int(math.log2(_MAX_MASTER_CLOCK_HZ / band.sample_rate_hz))
    ours = {"master_clock_rate": band.sample_rate_hz * decimation, frames_key: _USB_FRAMES}
    added = [f"{key}={value:.0f}" for key, value in ours.items() if key not in settings.device_args]
    return uhd.usrp.MultiUSRP(",".join([settings.device_args, *added]))


def _stream_args(uhd: Uhd, cpu_format: str) -> StreamArgs:
    args = uhd.usrp.StreamArgs(cpu_format, "sc16")
    args.channels = [0]
    return args


def _verified(band: Band, actual: tuple[float, float, float], info: Mapping[str, str]) -> Tuning:
    tuning = Tuning(*actual, model=info["mboard_id"], serial=info["mboard_serial"])
    _require_near("sample_rate_hz", band.sample_rate_hz, tuning.sample_rate_hz)
    _require_near("frequency_hz", band.frequencies_hz[0], tuning.frequency_hz)
    return tuning


def _require_near(key: str, asked: float, got: float) -> None:
    """UHD moves a setting that it cannot reach, without an error."""
    if abs(got - asked) > _TOLERANCE_HZ[key]:
        raise RadioError(f"The radio turned {key} = {asked:,.0f} into {got:,.0f}.")
