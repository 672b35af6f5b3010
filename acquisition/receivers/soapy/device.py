"""Opens, tunes and reads a radio through SoapySDR."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import numpy as np

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.core.errors import RadioError
from radiosurvey.acquisition.receivers.radio.interface import Tuning
from radiosurvey.acquisition.receivers.radio.settings import Band
from radiosurvey.acquisition.receivers.soapy import soapy_api as api
from radiosurvey.acquisition.receivers.soapy.settings import SoapySettings
from radiosurvey.acquisition.receivers.soapy.soapy_api import RX, Soapy

_TIMEOUT_US, _MAX_FAILED_READS = 500_000, 4
_RATE_TOLERANCE, _FREQUENCY_TOLERANCE_HZ = 5e-6, 1e3
_LOSSES = (api.OVERFLOW, api.CORRUPTION, api.TIME_ERROR)


@contextmanager
def _soapy_errors(doing: str) -> Iterator[None]:
    try:
        yield
    except (RuntimeError, LookupError, ValueError) as error:
        raise RadioError(
            f"The radio failed while {doing}: {' '.join(str(error).split())}"
        ) from None


class SoapyDevice:
    """One channel of an open radio, at a fixed rate and gain. Every fault is a `RadioError`.

    Most modules only echo a setting. So a value read back can refuse one, but never replaces it.
    """

    def __init__(self, soapy: Soapy, settings: SoapySettings, band: Band) -> None:
        self._soapy, self._settings, self._model = soapy, settings, settings.model
        # One element a sample. SoapySDR takes a buffer's address, and checks nothing.
        self._sample = np.dtype(np.uint16 if self._model.full_scale == 128 else np.uint32)
        with _soapy_errors("opening"):
            found = _find(soapy, settings)
            self._device = soapy.Device(settings.arguments)
            self._set_up(band)
            about = dict(self._device.getHardwareInfo()) | found
            self.tuning = Tuning(
                band.sample_rate_hz,
                band.frequencies_hz[0],
                settings.gain_db,
                model=f"{self._model.title} ({self._device.getHardwareKey()})",
                serial=about.get("serial") or about.get("hw_serial", ""),
            )
        # A LimeSDR calibrates itself at its first start, which would cost the first blocks.
        self.require_samples()

    def require_samples(self) -> None:
        """Run the stream for a moment. Nothing else shows that a radio is still there."""
        with self.streaming():
            self.read(self.new_buffer(self._model.transfer_samples))

    def tune(self, frequency_hz: float) -> None:
        """Set the frequency, and then the gain again: some tuners lose it, and do not say so."""
        gain_db = round(self._settings.gain_db)
        with _soapy_errors("tuning"):
            self._device.setFrequency(RX, 0, self._corrected_hz(frequency_hz))
            if not (elements := self._model.gains(gain_db)):
                self._device.setGain(RX, 0, float(gain_db))
            for name, share_db in elements.items():
                self._device.setGain(RX, 0, name, float(share_db))

    @contextmanager
    def streaming(self) -> Iterator[None]:
        """Run the stream for the length of a `with` block."""
        with _soapy_errors("starting"):
            if code := self._device.activateStream(self._stream):
                raise RuntimeError(self._soapy.errToStr(code))
        yield  # After a fault it is left running: a driver that lost its radio may never stop.
        with _soapy_errors("stopping"):
            self._device.deactivateStream(self._stream)

    def new_buffer(self, count: int) -> Array:
        """Room for that many samples in the radio's own format."""
        return np.empty(count, self._sample)

    def read(self, buffer: Array, count: int | None = None) -> int:
        """Wait for samples, and put up to `count` at the buffer's start.

        Returns how many, or 0 if the driver reports that it has lost some.
        """
        count = min(len(buffer), count or len(buffer))
        for _ in range(_MAX_FAILED_READS):
            with _soapy_errors("receiving"):
                result = self._device.readStream(self._stream, [buffer], count, 0, _TIMEOUT_US).ret
            if result > 0 or result in _LOSSES:
                return max(result, 0)
        cause = "" if result in (0, api.TIMEOUT) else f" ({self._soapy.errToStr(result)})"
        raise RadioError(f"The radio sends no samples{cause}; check its USB cable and power.")

    def stored(self, buffer: Array) -> Array:
        """Convert samples to int16 pairs in uint32, with the converter's limits at full scale."""
        if self._sample == np.uint16:
            parts = buffer.view(np.int8).astype(np.int32) * 257 + 128  # -128 and 127 become limits.
        else:
            parts = buffer.view(np.int16).astype(np.int32) * (32768 // self._model.full_scale)
        samples: Array = parts.clip(-32768, 32767).astype(np.int16).view(np.uint32)
        return samples

    def _corrected_hz(self, frequency_hz: float) -> float:
        return float(round(frequency_hz / (1 + self._settings.clock_error_ppm * 1e-6)))

    def _set_up(self, band: Band) -> None:
        device, model, rate_hz = self._device, self._model, band.sample_rate_hz
        for key in model.switches_off:
            device.writeSetting(key, "false")
        if model.rates.only_hz and rate_hz not in (own_hz := device.listSampleRates(RX, 0)):
            listed = " or ".join(f"{hz / 1e6:g}" for hz in sorted(own_hz))
            raise RadioError(f"This radio takes {listed} MS/s, not {rate_hz / 1e6:g}.")
        device.setSampleRate(RX, 0, rate_hz)
        _require_near(
            "sample rate", rate_hz, device.getSampleRate(RX, 0), _RATE_TOLERANCE * rate_hz
        )
        if model.bandwidth_share:
            device.setBandwidth(RX, 0, model.bandwidth_share * rate_hz)
        device.setAntenna(RX, 0, self._settings.antenna)
        device.setGainMode(RX, 0, False)  # An RTL-SDR reads back "manual" before it is.
        ranges = [
            (part.minimum(), part.maximum()) for part in device.getFrequencyRange(RX, 0, "RF")
        ]
        lowest_hz, highest_hz = min(map(min, ranges)), max(map(max, ranges))
        for frequency_hz in reversed(band.frequencies_hz):
            if not lowest_hz <= frequency_hz <= highest_hz:
                raise RadioError(
                    f"This radio's tuner reaches {lowest_hz / 1e6:g} to {highest_hz / 1e6:g} MHz, "
                    f"not {frequency_hz / 1e6:g}."
                )
            self.tune(frequency_hz)
            asked_hz, got_hz = self._corrected_hz(frequency_hz), device.getFrequency(RX, 0)
            _require_near("frequency", asked_hz, got_hz, _FREQUENCY_TOLERANCE_HZ)
        sample_format = "CS8" if self._sample == np.uint16 else "CS16"
        self._stream = device.setupStream(RX, sample_format, [0], dict(model.stream_args))


def _find(soapy: Soapy, settings: SoapySettings) -> dict[str, str]:
    """The one radio that the settings name, as its module describes it."""
    model = settings.model
    if model.searches_network and not settings.search_network:
        raise RadioError(
            f"The {model.title}'s driver searches the local network whenever it opens a radio, "
            "even one on USB. To allow that, set receiver.search_network = true."
        )
    found: list[Mapping[str, str]] = list(soapy.Device.enumerate(settings.arguments))
    if not found:
        raise RadioError(
            f'No {model.title} matches "{settings.device_args}". Check its cable, that '
            f"{model.package} is installed, and that you are in the group plugdev."
        )
    first, *others = map(dict, found)
    if serials := {other.get("serial") for other in others} - {first.get("serial")}:
        listed = ", ".join(sorted(f"serial={serial}" for serial in {first.get("serial"), *serials}))
        raise RadioError(f"Several radios match; add one of {listed} to receiver.device_args.")
    if first.get("tuner") == "unavailable":
        raise RadioError(
            "The RTL-SDR cannot be opened: another program has it (try: sudo systemctl stop "
            "'radiosurvey-*'), or the kernel's dvb_usb_rtl28xxu does, or you are not in plugdev."
        )
    return first


def _require_near(what: str, asked_hz: float, got_hz: float, tolerance_hz: float) -> None:
    if abs(got_hz - asked_hz) > tolerance_hz:
        raise RadioError(f"The radio turned the {what} {asked_hz:,.0f} Hz into {got_hz:,.0f}.")
