"""Opens and tunes a USRP, and reads back what it really does."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Generic, TypeVar

from radiosurvey.acquisition.core.errors import RadioError
from radiosurvey.acquisition.receivers.radio.interface import Tuning
from radiosurvey.acquisition.receivers.radio.settings import Band
from radiosurvey.acquisition.receivers.usrp.settings import (
    MAX_RATE_HZ,
    UsrpOptions,
    UsrpSettings,
    master_clock_hz,
)
from radiosurvey.acquisition.receivers.usrp.uhd_api import (
    RxStreamer,
    StreamArgs,
    TxStreamer,
    Uhd,
    Usrp,
)
from radiosurvey.acquisition.receivers.usrp.usb import IMAGES_ADVICE, why_no_radio

_TOLERANCE_HZ = {"sample_rate_hz": 0.5, "frequency_hz": 100.0}
# The least is 210 ms at 5 MS/s; UHD's default, 6.5 ms, is a third of one block. The most is
# 12.6 MB, within the 16 MB that Linux allows by default, and 56 ms at 56 MS/s.
_USB_FRAMES, _FRAMES_PER_HZ = (512, 1536), 512 / 5e6
_USB_2_RATE_HZ = 53e6 / 4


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
        width_hz = band.sample_rate_hz + 2 * abs(settings.lo_offset_hz)
        usrp.set_rx_bandwidth(min(width_hz, MAX_RATE_HZ), 0)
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
    rate_hz, (least, most) = band.sample_rate_hz, _USB_FRAMES
    frames = min(max(rate_hz * _FRAMES_PER_HZ, least), most)
    ours = {"master_clock_rate": master_clock_hz(rate_hz), frames_key: frames}
    added = [f"{key}={value:.0f}" for key, value in ours.items() if key not in settings.device_args]
    usrp = uhd.usrp.MultiUSRP(",".join([settings.device_args, *added]))
    if rate_hz > _USB_2_RATE_HZ and is_on_usb_2(usrp):
        raise RadioError(
            f"The radio is on USB 2, which carries {_USB_2_RATE_HZ / 1e6:.0f} MS/s at most, not "
            f"{rate_hz / 1e6:g}. Use a USB 3 port and cable."
        )
    return usrp


def is_on_usb_2(usrp: Usrp) -> bool:
    """Whether a radio says that its link is USB 2."""
    with suppress(RadioError, AttributeError), uhd_errors("naming its link"):
        return bool(usrp.get_tree().access_int("/mboards/0/usb_version").get() == 2)
    return False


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
