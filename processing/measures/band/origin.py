"""The columns and quality checks of a set of channel powers, and of the set for each channel."""

from collections.abc import Iterator
from typing import ClassVar

import numpy as np

from radiosurvey.acquisition.band.settings import Channel, of_tuning
from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.core.findings import Finding, finding, grade
from radiosurvey.processing.link.columns import Levels, link_in, link_note, without_link
from radiosurvey.processing.measures.radio_origin import RadioOrigin, stepping_receiver
from radiosurvey.processing.positions.placing import lines_of
from radiosurvey.processing.quality.coverage import covered_share, line_coverage
from radiosurvey.processing.quality.readings import of_repeats, on_survey, share_of
from radiosurvey.processing.quality.verdict import Verdict
from radiosurvey.processing.sets.columns import OF_EACH_CHANNEL
from radiosurvey.processing.sets.flags import BAD_POSITION, NO_POWER, Flag
from radiosurvey.processing.sets.info import Info
from radiosurvey.processing.sets.measurement_set import MeasurementSet

_NEAR_NOISE_DB = 3.0


def is_due(flags: Array) -> Array:
    """Return where the column `subband_flags` belongs to a block that was tuned to the channel."""
    due: Array = flags != Flag.NO_VALUE.value
    return due


def whole_columns(rows: dict[str, Array]) -> dict[str, Array]:
    """Return each block's level, error, noise and flags over all the channels that it measured."""
    flags, measured = rows["subband_flags"], np.isfinite(rows["subband_db"])
    power, noise = (10 ** (rows[n].astype(float) / 10) for n in ("subband_db", "subband_noise_db"))
    total = np.where(has_value := measured.any(axis=1), np.nansum(power, axis=1), np.nan)
    counted = np.where(measured.any(axis=1, keepdims=True), measured, is_due(flags))
    return {
        "value_db": 10 * np.log10(total),
        "std_error_db": np.nansum((rows["subband_error_db"] * power) ** 2, axis=1) ** 0.5 / total,
        "noise_db": 10 * np.log10(np.where(has_value, np.nansum(noise, axis=1), np.nan)),
        "flags": np.bitwise_or.reduce(np.where(counted, flags, 0).astype(np.uint32), axis=1),
    }


class BandFlight(RadioOrigin):
    """One row for each block, with a column for each channel."""

    columns: ClassVar[tuple[str, ...]] = ("block", "std_error_db", "noise_db", *OF_EACH_CHANNEL)

    def of_signal(self, measurements: MeasurementSet) -> Iterator[Finding]:
        yield from of_repeats(measurements, fail_above=np.inf)
        parts = self.channel_sets(measurements)
        yield from _of_levels(parts)
        if error_ppm := measurements.info.tuning_error_ppm:
            yield of_tuning((_channel(part.info) for part in parts), error_ppm[1])
        if len(parts) > 1 and lines_of(measurements):
            yield from _of_coverage(parts, covered_share(line_coverage(measurements)))

    def link_levels(self, measurements: MeasurementSet) -> Levels | None:
        """Its channel's power less the noise. Near the noise, that power is only an upper limit."""
        if (n := _own_channel(measurements.info)) is None:
            return None
        level_db, noise_db = (
            measurements.rows[name][:, n].astype(float)
            for name in ("subband_db", "subband_noise_db")
        )
        above_db = np.where(level_db >= noise_db + _NEAR_NOISE_DB, level_db - noise_db, np.nan)
        signal_db = level_db + 10 * np.log10(1 - 10 ** (-above_db / 10))
        return Levels(signal_db, np.where(np.isnan(signal_db), level_db, np.nan))

    def link_note(self, measurements: MeasurementSet) -> str:
        if not link_in(
            info := measurements.info
        ).is_given:  # Most have no transmitter of their own.
            return ""
        lacking = (
            ["one of its channels as transmitter.channel"] if _own_channel(info) is None else []
        )
        return link_note(measurements, *lacking)

    def receiver(self, info: Info) -> str:
        return stepping_receiver(info)

    def difference(self, one: Info, other: Info) -> str:
        differ = (one.channels, one.subband_width_hz) != (other.channels, other.subband_width_hz)
        return "they differ in channels" if differ else super().difference(one, other)

    def channel_sets(self, measurements: MeasurementSet) -> list[MeasurementSet]:
        info, sets = measurements.info, []
        assert info.channels and info.subband_hz and info.subband_width_hz
        if len(info.channels) == 1:
            return [measurements]
        for n, name in enumerate(info.channels):
            due = is_due(measurements.rows["subband_flags"][:, n])
            rows = {
                key: (column[:, n : n + 1] if key in OF_EACH_CHANNEL else column)[due]
                for key, column in measurements.rows.items()
            }
            of_position = rows["flags"] & (BAD_POSITION | Flag.UNSURE_GAIN.value)
            rows |= whole_columns(rows)
            rows["flags"] |= of_position
            own = {"subband_hz": info.subband_hz, "subband_width_hz": info.subband_width_hz}
            own = {key: values[n : n + 1] for key, values in own.items()}
            part = MeasurementSet(rows, info)
            if _own_channel(info) != n:  # Its signal comes from elsewhere.
                part = without_link(part).with_info(transmitter_xyz_m=None)
            sets.append(part.with_info(origin="band_channel", channels=(name,), **own))
        return sets


class BandChannel(BandFlight):
    """One channel of several, in the blocks that were tuned to it."""

    def judge(self, measurements: MeasurementSet) -> Verdict:
        """Leave out the coverage of lines, which only all of a flight's blocks can show."""
        findings = super().judge(measurements).findings
        return Verdict([item for item in findings if item.name != "coverage"])


def _own_channel(info: Info) -> int | None:
    """The index of the channel in which the user's transmitter sends, if that is known."""
    names = info.channels or ()
    return names.index(info.transmitter_channel) if info.transmitter_channel in names else None


def _channel(info: Info) -> Channel:
    """The channel of a set that has one."""
    assert info.channels and info.subband_hz and info.subband_width_hz
    name, centre_hz, width_hz = info.channels[0], info.subband_hz[0], info.subband_width_hz[0]
    return Channel(name=name, centre_hz=centre_hz, width_hz=width_hz)


def _of_levels(parts: list[MeasurementSet]) -> Iterator[Finding]:
    """Check each channel for being only noise, for lost readings, and for what was taken out."""
    quiet, lost, removed = {}, {}, {}
    for part in parts:
        (name,), rows, surveyed = part.info.channels or ("",), part.rows, on_survey(part)
        read = surveyed & ~part.flagged(NO_POWER)
        quiet[name] = share_of((rows["value_db"] < rows["noise_db"] + _NEAR_NOISE_DB)[read])
        lost[name] = share_of(part.flagged(Flag.CLIPPED)[surveyed])
        removed[name] = share_of(part.flagged(Flag.DC_REMOVED | Flag.IMAGE_REMOVED)[read])
    yield finding(
        "near_noise",
        grade(min(quiet.values()), 0.95, 1),  # An empty channel is a result; all empty is suspect.
        max(quiet.values()),
        _listed(quiet, f"readings within {_NEAR_NOISE_DB:g} dB of the noise floor"),
        "Unless a signal fills the band, the maps show only noise. Check the antenna and gain.",
    )
    if len(parts) > 1:
        yield finding(
            "channel_clipping",
            grade(max(lost.values()), 0, 0.01),
            max(lost.values()),
            _listed(lost, "readings lost to clipping"),
            "Lower receiver.gain_db, and measure again.",
        )
    yield finding(
        "dc_and_images",
        grade(max(removed.values()), 0.05, 1),
        max(removed.values()),
        _listed(removed, "readings had the radio's DC offset or an IQ image taken out"),
        "They are right, unless a carrier lay exactly at the centre or mirror frequency. If "
        "one may have, move the channel's edges a little and measure again.",
    )


def _of_coverage(parts: list[MeasurementSet], of_flight: float) -> Iterator[Finding]:
    share = min(covered_share(line_coverage(part)) for part in parts)
    yield finding(
        "channel_coverage",
        "warn" if share < 0.9 * of_flight else "pass",
        share,
        f"each channel was read at {share:.1%} of the grid points or more",
        "Maps fill the gaps. For finer ones, go slower or name fewer channels.",
    )


def _listed(shares: dict[str, float], what: str) -> str:
    worst = sorted((item for item in shares.items() if item[1]), key=lambda item: -item[1])
    listed = ", ".join(f"{name} {share:.1%}" for name, share in worst[:4])
    return f"{what}: {listed or 'none'}{' and more' if len(worst) > 4 else ''}"
