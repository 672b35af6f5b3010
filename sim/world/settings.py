"""What a user may state about the simulated path from the beacon to the receiver."""

from typing import Any, NamedTuple, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from radiosurvey.acquisition.core.errors import InputError, refuse_unused

MAX_ECHOES, MAX_DELAY_S = 24, 100e-6


class Echo(NamedTuple):
    """A later copy of the signal."""

    delay_s: float  # After the first path.
    level_db: float  # Relative to the first path.


class Propagation(BaseModel):
    """A channel that has these properties and no others. The defaults are free space."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    exponent: float = Field(default=2.0, ge=0, le=8)  # The first metre is free space.
    shadowing_db: float = Field(default=0.0, ge=0, le=20)  # Its standard deviation.
    decorrelation_m: float = Field(default=15.0, ge=0.1, le=10_000)  # Its correlation is 1/e there.
    k_factor_db: float | None = Field(default=None, ge=-40, le=60)  # None: no fast fading.
    echoes: tuple[Echo, ...] = Field(default=(), max_length=MAX_ECHOES)

    @classmethod
    def of(cls, **options: Any) -> Self:
        """Check a user's options, of which those that are None keep their defaults."""
        try:
            stated = cls(**{name: value for name, value in options.items() if value is not None})
        except ValidationError as error:
            problem = error.errors()[0]
            cause = problem["msg"].replace("Input should", "must")
            raise InputError(f"{problem['loc'][0]} = {problem['input']}: {cause}.") from None
        for delay_s, level_db in stated.echoes:
            if not (1e-9 <= delay_s <= MAX_DELAY_S and -60 <= level_db <= 20):
                raise InputError(
                    f"An echo needs a delay of 1 to {MAX_DELAY_S * 1e9:,.0f} ns and a level of -60 "
                    f"to 20 dB; not {delay_s * 1e9:,.6g} ns and {level_db:g} dB."
                )
        if len({echo.delay_s for echo in stated.echoes}) < len(stated.echoes):
            raise InputError("Two echoes have the same delay; give one, with their joint level.")
        if not stated.shadowing_db:
            refuse_unused("without --shadowing", decorrelation=options.get("decorrelation_m"))
        return stated


class Scene(NamedTuple):
    """What lies between the beacon and the receiver, beside the survey's cables and antennas."""

    propagation: Propagation | None = None  # None: the default world.
    airframe_db: float = 0.0  # The depth of the airframe's effect on the receiver's pattern.
    cable_db: float | None = None  # An attenuator from port to port, in place of all else.
