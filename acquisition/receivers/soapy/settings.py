"""The settings of a radio that SoapySDR drives."""

import re
from typing import Any, Self

from pydantic import Field, StrictBool, field_validator, model_validator

from radiosurvey.acquisition.receivers.radio.settings import (
    MIN_8_BIT_DBFS,
    RadioSettings,
    Rates,
    SampledMeasure,
)
from radiosurvey.acquisition.receivers.soapy.models import MODELS, Model
from radiosurvey.acquisition.survey.settings import USERS_CHOICE, MeasureSettings

_DRIVER = re.compile(r"(?:^|,)\s*driver\s*=\s*([^,\s]*)", re.IGNORECASE)
_BLOCK_S, _MOST_BLOCK_SAMPLES = 0.02, 100_000


class SoapySettings(RadioSettings):
    """The radio that records: an RTL-SDR, HackRF, Airspy, Pluto, LimeSDR or bladeRF."""

    name = "soapy"
    ignorable = ("headroom", "resolution")
    tests_linearity = False  # Their gain steps are neither exact nor the same at each frequency.
    max_dbfs = -10.0  # Most clip before their filters, which hide the evidence.

    device_args: str = Field(
        default="driver=rtlsdr",
        description=f"driver= one of {', '.join(MODELS)}. Add serial=... to pick one of several.",
    )
    gain_db: float = Field(description="Fixed; AGC stays off. `radiosurvey check` suggests one.")
    antenna: str = Field(description="The port.")
    clock_error_ppm: float = Field(
        default=0.0,
        ge=-200,
        le=200,
        description="How fast its oscillator runs, if you know. Every tuning is corrected for it.",
    )
    search_network: StrictBool = Field(
        default=False,
        description="A Pluto needs true: its driver searches the network, even for one on USB.",
        json_schema_extra=USERS_CHOICE,
    )

    @classmethod
    def is_asked_for(cls, table: dict[str, Any]) -> bool:
        section = table.get(cls.section)
        return isinstance(section, dict) and bool(_DRIVER.search(str(section.get("device_args"))))

    @property
    def arguments(self) -> dict[str, str]:
        """The keys and values of `device_args`."""
        return _parse(self.device_args)

    @property
    def model(self) -> Model:
        """What its kind of radio can do."""
        return MODELS[self.arguments["driver"]]

    @property
    def rates(self) -> Rates:
        return self.model.rates

    @property
    def usable_share(self) -> float:
        return self.model.usable_share

    @property
    def corrected_ppm(self) -> float:
        return self.clock_error_ppm

    @property
    def tolerance_ppm(self) -> float:
        return super().tolerance_ppm if self.clock_error_ppm else self.model.clock_ppm

    @property
    def gains_db(self) -> range:
        return range(0, self.model.max_gain_db + 1, self.model.gain_step_db)

    @property
    def min_dbfs(self) -> float:
        return super().min_dbfs if self.model.bits > 8 else MIN_8_BIT_DBFS

    @property
    def scale(self) -> object:
        return self.arguments["driver"], self.gain_db, self.antenna

    def retune_s(self, rate_hz: float) -> float:
        # A block's last sample is seen only with its transfer, and sometimes placed by the next.
        return self.settle_s + self.model.tune_s + 2 * self.model.transfer_samples / rate_hz

    def require_fit(self, measure: MeasureSettings) -> None:
        assert isinstance(measure, SampledMeasure)
        band, model = measure.band, self.model
        if band.sample_rate_hz not in model.rates:
            raise ValueError(
                f"the {model.title} takes {model.rates}, not {band.sample_rate_hz / 1e6:g}; "
                f"`radiosurvey init --radio {self.arguments['driver']}` writes a survey that fits"
            )
        lowest_hz, highest_hz = model.range_hz
        if beyond := [hz for hz in band.frequencies_hz if not lowest_hz <= hz <= highest_hz]:
            raise ValueError(
                f"the {model.title} tunes from {lowest_hz / 1e6:g} to {highest_hz / 1e6:g} MHz, "
                f"not to {beyond[0] / 1e6:g}"
            )
        if band.used_share > model.usable_share:
            raise ValueError(
                f"the {measure.signal} fills {band.used_share:.0%} of the sample rate, but the "
                f"{model.title}'s filters are flat over {model.usable_share:.0%}"
            )
        super().require_fit(measure)

    @model_validator(mode="before")
    @classmethod
    def _defaults_of_the_model(cls, keys: Any) -> Any:
        if not isinstance(keys, dict):
            return keys
        # A wrong driver gets one error, from its own check.
        named = _DRIVER.search(str(keys.get("device_args")))
        model = MODELS.get(named[1].lower() if named else "", MODELS["rtlsdr"])
        defaults = {
            "gain_db": model.gain_db,
            "antenna": model.antennas[0],
            "block_samples": min(round(_BLOCK_S * model.rate_hz), _MOST_BLOCK_SAMPLES),
            "settle_s": model.settle_s,
        }
        return defaults | keys

    @field_validator("device_args")
    @classmethod
    def _names_one_local_driver(cls, text: str) -> str:
        arguments = _parse(text)
        if (model := MODELS.get(arguments.get("driver", ""))) is None:
            raise ValueError(f"driver must be one of {', '.join(MODELS)}; a USRP takes type=b200")
        if others := sorted(arguments.keys() - {"driver", *model.keys}):
            raise ValueError(f"beside driver it takes {' or '.join(model.keys)}, not {others[0]}")
        return text

    @field_validator("antenna")
    @classmethod
    def _any_case(cls, name: str) -> str:
        return name.upper()

    @model_validator(mode="after")
    def _fits_the_model(self) -> Self:
        model = self.model
        if self.gain_db not in self.gains_db:
            raise ValueError(
                f"gain_db of the {model.title} runs from 0 to {model.max_gain_db} in steps of "
                f"{model.gain_step_db}, and cannot be {self.gain_db:g}"
            )
        if self.antenna not in model.antennas:
            raise ValueError(f"antenna of the {model.title} must be {' or '.join(model.antennas)}")
        if self.search_network and not model.searches_network:
            raise ValueError(f"search_network has no effect on the {model.title}; remove it")
        return self


def _parse(text: str) -> dict[str, str]:
    arguments: dict[str, str] = {}
    for part in filter(str.strip, text.split(",")):
        key, _, value = (word.strip() for word in part.partition("="))
        if not (key and value) or key.lower() in arguments:
            raise ValueError("must be key=value pairs with commas between, and each key once")
        arguments[key.lower()] = value.lower() if key.lower() == "driver" else value
    return arguments
