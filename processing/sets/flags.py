"""Why a row is left out, or what was done to keep it. The values are part of the file format."""

from enum import IntFlag, unique
from functools import lru_cache


@unique
class Flag(IntFlag):
    """The bits of the column `flags`: why a row is left out, or what was done to keep it."""

    # No power was measured.
    LOST = 1 << 0
    CORRUPT = 1 << 1
    CLIPPED = 1 << 2
    JAMMED = 1 << 3
    BELOW_LIMIT = 1 << 4  # A set with such rows has the column `limit_db`.
    NO_VALUE = 1 << 5
    NO_SERVICE = 1 << 6
    FROZEN = 1 << 7
    # The position is unknown, or is not on the survey.
    NO_POSE = 1 << 8
    NO_RTK = 1 << 9
    OFF_SURVEY = 1 << 10
    OFF_YAW = 1 << 11
    FLOWN_TWICE = 1 << 12
    SLOW_REPLY = 1 << 13
    # No power either.
    GAIN_TEST = 1 << 14
    SATURATED = 1 << 15
    # Repairs. The reading is good.
    BLANKED = 1 << 16
    NARROWBAND = 1 << 17
    TIMING_JUMP = 1 << 18
    # The transmitter had stopped. It comes with BELOW_LIMIT or NO_VALUE.
    BEACON_OFF = 1 << 19
    # The reading is good, and counts echoes that came later than the prefix.
    FAR_ECHO = 1 << 20
    # The track cannot have reached the position that the log gives. It comes with NO_POSE.
    UNREACHABLE = 1 << 24
    # Repairs of a channel's power. They would also take a carrier at just that frequency.
    DC_REMOVED = 1 << 25
    IMAGE_REMOVED = 1 << 26
    # No power: the block spans too few steps of an 8-bit converter.
    TOO_FAINT = 1 << 28
    # A repair: the gain that light clipping took from an LTE cell was restored.
    DECLIPPED = 1 << 22
    # The level is good, but an antenna's gain towards the other is not known well enough.
    UNSURE_GAIN = 1 << 29


NO_POWER = 0x8C0FF | Flag.TOO_FAINT.value
BAD_POSITION = 0x3F00
LEFT_OUT = NO_POWER | BAD_POSITION


@lru_cache(1024)
def flag_names(value: int) -> str:
    """Return the names of the flags in a value, such as "off_survey|blanked"; empty for none."""
    return "|".join(str(flag.name).lower() for flag in Flag(value))


@lru_cache(1024)
def flag_value(names: str) -> int:
    """Parse what `flag_names` returns. Words that name no flag count for nothing."""
    words = {word.strip().upper() for word in names.split("|")}
    return sum(flag.value for flag in Flag if flag.name in words)
