"""What each radio can do. Validation, defaults, `init` and docs/radios.md follow this table."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from radiosurvey.acquisition.receivers.radio.settings import Rates


def _overall(gain_db: int) -> dict[str, int]:
    return {}


def _rtlsdr_gains(gain_db: int) -> dict[str, int]:
    """The overall gain would go to an E4000's six IF stages first."""
    return {"TUNER": gain_db}


def _hackrf_gains(gain_db: int) -> dict[str, int]:
    """The LNA has steps of 8 dB and the VGA of 2 dB, which the module's own split ignores.

    The RF amplifier stays off: a strong signal destroys it.
    """
    lna_db = min(40, (gain_db // 2 + 4) // 8 * 8)
    return {"AMP": 0, "LNA": lna_db, "VGA": gain_db - lna_db}


def _airspy_gains(gain_db: int) -> dict[str, int]:
    """The module's own split would turn the LNA up fully first."""
    return {"LNA": gain_db // 3, "MIX": (gain_db + 1) // 3, "VGA": (gain_db + 2) // 3}


@dataclass(frozen=True, kw_only=True)
class Model:
    """One family of radios, as its SoapySDR module presents it."""

    title: str
    package: str  # Debian's, or else the module's source.
    range_hz: tuple[float, float]
    rates: Rates
    rate_hz: float  # For a measure that leaves the choice open.
    bits: int
    full_scale: int  # Of the samples that the module gives: 128 in 8 bits, or else in 16.
    usable_share: float = 0.6  # Of the sample rate: the middle, in which its filters are flat.
    clock_ppm: float  # How far its oscillator may be off.
    max_gain_db: int
    gain_db: int
    gain_step_db: int = 1
    gains: Callable[[int], dict[str, int]] = _overall  # By element; none if the module shares well.
    antennas: tuple[str, ...] = ("RX",)
    settle_s: float = 0.02
    tune_s: float  # About how long the calls to retune take.
    transfer_samples: int  # It delivers this many at a time.
    reports_overflow: bool = True
    flushes_on_tune: bool = False  # It drops its queue then, and does not say so.
    searches_network: bool = False  # Whenever it is opened.
    bandwidth_share: float | None = None  # Of the rate. None: the filter follows by itself.
    keys: tuple[str, ...] = ("serial",)  # By which `device_args` may pick one of several.
    switches_off: tuple[str, ...] = ()  # Its bias tee, and any AGC that has a setting of its own.
    stream_args: Mapping[str, str] = field(default_factory=dict)
    variants: Mapping[str, float] = field(default_factory=dict)  # For `init`, with their rates.


# By SoapySDR's name of the driver.
MODELS = {
    "rtlsdr": Model(
        title="RTL-SDR",
        package="soapysdr-module-rtlsdr",
        range_hz=(24e6, 2200e6),  # Only an E4000 tuner passes 1764 MHz. Opening checks that.
        rates=Rates(0.901e6, 2.4e6),  # Any faster, and the chip itself drops samples.
        rate_hz=2.048e6,
        bits=8,
        full_scale=128,
        clock_ppm=120,
        max_gain_db=49,
        gain_db=30,
        gains=_rtlsdr_gains,
        tune_s=0.06,
        transfer_samples=32768,
        switches_off=("biastee", "digital_agc"),
        # The default transfer is four times as long, and would delay every retune.
        stream_args={"bufflen": "65536", "buffers": "64", "asyncBuffs": "32"},
    ),
    "hackrf": Model(
        title="HackRF One",
        package="soapysdr-module-hackrf",
        range_hz=(1e6, 6e9),
        rates=Rates(2e6, 20e6),
        rate_hz=8e6,  # Any slower, and its filter lets neighbouring channels alias.
        bits=8,
        full_scale=128,
        clock_ppm=20,
        max_gain_db=102,
        gain_db=56,
        gain_step_db=2,
        gains=_hackrf_gains,
        antennas=("TX/RX",),
        settle_s=0.01,
        tune_s=0.005,
        transfer_samples=131072,
        bandwidth_share=0.75,
        switches_off=("bias_tx",),
    ),
    "airspy": Model(
        title="Airspy R2, Mini",
        package="soapysdr-module-airspy",
        range_hz=(24e6, 1800e6),
        rates=Rates(2.5e6, 10e6, only_hz=(2.5e6, 3e6, 6e6, 10e6)),
        rate_hz=2.5e6,
        bits=12,
        full_scale=32768,
        usable_share=0.8,
        clock_ppm=0.5,
        max_gain_db=45,
        gain_db=24,
        gains=_airspy_gains,
        tune_s=0.08,  # With the time to find the stream's place again.
        transfer_samples=65536,
        flushes_on_tune=True,
        switches_off=("biastee",),
        variants={"airspy-mini": 3e6},
    ),
    "plutosdr": Model(
        title="ADALM-Pluto",
        package="SoapyPlutoSDR",
        range_hz=(325e6, 3800e6),
        rates=Rates(0.53e6, 5e6),  # Its USB 2 link carries no more.
        rate_hz=2.5e6,
        bits=12,
        full_scale=2048,
        clock_ppm=25,
        max_gain_db=73,
        gain_db=40,
        antennas=("A_BALANCED",),
        tune_s=0.02,
        transfer_samples=65536,
        reports_overflow=False,
        searches_network=True,
        bandwidth_share=1.0,
        keys=("uri", "hostname"),
        stream_args={"bufflen": "65536"},
    ),
    "lime": Model(
        title="LimeSDR USB, Mini",
        package="soapysdr-module-lms7",
        range_hz=(10e6, 3500e6),
        rates=Rates(1.5e6, 20e6),
        rate_hz=5e6,
        bits=12,
        full_scale=32768,
        clock_ppm=4,
        max_gain_db=61,
        gain_db=40,
        antennas=("LNAW", "LNAH", "LNAL"),
        tune_s=0.05,
        transfer_samples=32640,  # Whole packets, of 1020 or 1360 samples.
        reports_overflow=False,  # Not to a reader of the stream.
        bandwidth_share=1.0,
    ),
    "bladerf": Model(
        title="bladeRF 2.0",
        package="soapysdr-module-bladerf",
        range_hz=(70e6, 6e9),
        rates=Rates(1.5e6, 20e6),  # Any slower, and one of its buffers is too long to time.
        rate_hz=5e6,
        bits=12,
        full_scale=2048,
        clock_ppm=1,
        max_gain_db=60,
        gain_db=30,
        tune_s=0.03,
        transfer_samples=32768,
        bandwidth_share=1.0,
        switches_off=("biastee_rx",),
        stream_args={"buflen": "4096", "buffers": "256"},
    ),
}
# What `init --radio` takes, each with its driver and the sample rate that suits it.
RADIOS = {
    name: (driver, rate_hz)
    for driver, model in MODELS.items()
    for name, rate_hz in {driver: model.rate_hz, **model.variants}.items()
}
