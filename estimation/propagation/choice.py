"""Picks the one transmitter to analyse, from a set of several cells or channels."""

from collections.abc import Sequence

from radiosurvey.acquisition.core.errors import InputError, refuse_unused
from radiosurvey.processing.kinds import origin_of
from radiosurvey.processing.sets.measurement_set import MeasurementSet

_NO_POWER = ("rsrq", "sinr")
_LISTED = 8


def one_transmitter(
    sets: Sequence[MeasurementSet], cell: str | None, channel: str | None
) -> tuple[MeasurementSet, str]:
    """Return the set of the cell or channel that is named, or else of the one heard most.

    The text is empty, unless there were several to choose from and none was named. It then says
    so, and no transmitter's position can be taken to belong to the set.
    """
    first, info = sets[0], sets[0].info
    if info.channels:
        refuse_unused(f"on {info.source}, which has no cells", cell=cell)
        parts = dict(zip(info.channels, origin_of(first).channel_sets(first), strict=True))
        return _picked(parts, "channel", channel or info.transmitter_channel)
    refuse_unused(f"on {info.source}, which has no channels", channel=channel)
    if len(sets) == 1 and not info.cell:
        sets = origin_of(first).cell_sets(first) or sets
    if not (powers := [part for part in sets if part.info.metric not in _NO_POWER]):
        raise InputError(
            f"{info.source} holds {info.quantity}, which depends on interference and is no "
            "received power. Use a set of RSRP or RSSI."
        )
    powers = [part for part in powers if part.info.metric == "rsrp"] or powers
    if not powers[0].info.cell and len(powers) == 1:
        refuse_unused(f"on {info.source}, which names no cells", cell=cell)
    return _picked({part.info.cell or "unnamed": part for part in powers}, "cell", cell)


def _picked(
    parts: dict[str, MeasurementSet], kind: str, wanted: str | None
) -> tuple[MeasurementSet, str]:
    names = sorted(parts, key=lambda name: -int(parts[name].kept.sum()))
    listed = ", ".join(names[:_LISTED]) + (" and more" if len(names) > _LISTED else "")
    if wanted is not None:
        if not (found := [name for name in names if name.lower() == wanted.strip().lower()]):
            raise InputError(f"There is no {kind} {wanted!r}; the set has {listed}.")
        return parts[found[0]], ""
    if len(names) == 1:
        return parts[names[0]], ""
    return parts[names[0]], (
        f"The set has {len(names):,} {kind}s ({listed}), and only {names[0]} was analysed. For "
        f"path loss, name one with --{kind} and give its position with --transmitter."
    )
