"""The options of `sim` that say what lies between the beacon and the receiver."""

import re
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import click

from radiosurvey.acquisition.core.errors import InputError, refuse_unused
from radiosurvey.cli.common import Command, Number

if TYPE_CHECKING:
    from radiosurvey.acquisition.survey.settings import Survey
    from radiosurvey.sim.world.settings import Scene

_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d{1,3})?"
_ECHO = re.compile(rf"({_NUMBER}) *(ns|us|µs|s)? *[,:] *({_NUMBER}) *(?:db)?")
_PER_SECOND = {"ns": 1e9, "us": 1e6, "µs": 1e6, "s": 1.0}
_ANTENNA = "dipole, monopole, isotropic, a gain or a file.  [default: the survey's]"
# By each option's name: its type, the name of its value, and its help.
_OPTIONS: dict[str, tuple[Any, str, str]] = {
    "exponent": (Number(0, 8), "N", "Of the path loss; 2 is free space."),
    "shadowing": (Number(0, 20), "DB", "Its standard deviation."),
    "decorrelation": (Number(0.1, 1e4), "M", "Where its correlation is 1/e.  [default: 15]"),
    "k-factor": (Number(-40, 60), "DB", "Of Rician fading; -40 is Rayleigh."),
    "echo": (str, "NS,DB", "Delay and level against the first path, as 1000,-6. Repeatable."),
    "transmit-antenna": (str, "NAME", _ANTENNA),
    "receive-antenna": (str, "NAME", _ANTENNA),
    "airframe": (
        Number(0, 40),
        "DB",
        "It changes the receiver's pattern, by this from best to worst.",
    ),
    "cable": (Number(0, 200), "DB", "An attenuator joins the radios, in place of the air."),
}


def scene_options(command: Command) -> Command:
    """Add the options, whose values `scene_of` takes as keywords."""
    for name, (kind, metavar, text) in reversed(_OPTIONS.items()):
        option = click.option(
            f"--{name}", type=kind, metavar=metavar, help=text, multiple=name == "echo"
        )
        command = option(command)
    return command


def scene_of(survey: "Survey", **options: Any) -> tuple["Survey", "Scene"]:
    """Return the survey with the true antennas in its [link], and the rest of the scene."""
    from radiosurvey.acquisition.beacon.settings import BeaconMeasure
    from radiosurvey.acquisition.link.pattern_files import read_pattern
    from radiosurvey.acquisition.link.settings import ANTENNA_KEYS
    from radiosurvey.sim.world.settings import Propagation, Scene

    given = {name: value for name, value in options.items() if value not in (None, ())}
    if not isinstance(measure := survey.measure, BeaconMeasure):
        refuse_unused("on a survey without the beacon", **dict.fromkeys(given, True))
        return survey, Scene()
    if (cable_db := given.pop("cable", None)) is not None:
        refuse_unused("with --cable, which replaces the air", **dict.fromkeys(given, True))
        return survey, Scene(cable_db=cable_db)
    antennas = {key: read_pattern(given.pop(key)) for key in ANTENNA_KEYS if key in given}
    link = measure.link.model_copy(update=antennas)
    survey = replace(survey, measure=measure.model_copy(update={"link": link}))
    scene = Scene(airframe_db=given.pop("airframe", 0.0))
    if not given:
        return survey, scene
    stated = Propagation.of(
        exponent=given.get("exponent"),
        shadowing_db=given.get("shadowing"),
        decorrelation_m=given.get("decorrelation"),
        k_factor_db=given.get("k_factor"),
        echoes=[_echo(text) for text in given.get("echo", ())],
    )
    return survey, scene._replace(propagation=stated)


def scene_notes(survey: "Survey", truth: dict[str, Any]) -> list[str]:
    """Tell the user what to copy from the contents of truth.json."""
    from radiosurvey.acquisition.link.settings import link_of

    link, mast = link_of(survey), survey.measure.mast
    if mast and mast.section == "transmitter":
        if "transmitter_channel" not in truth:
            return [
                "Nothing sends from transmitter.position; name a channel as transmitter.channel."
            ]
        sent = f"{truth['transmit_power_dbm']:g} dBm in {truth['transmitter_channel']}"
        return [f"Your transmitter stands at transmitter.position, and sends {sent}."]
    if "world" not in truth or link is None or survey.table()["beacon"]["gain_db"] is None:
        return []
    sent_dbm, believed_dbm = truth["transmit_power_dbm"], link.transmit_power_dbm
    notes = [f"The beacon sends {sent_dbm:.2f} dBm, which is the true link.transmit_power_dbm."]
    if believed_dbm is not None and abs(believed_dbm - sent_dbm) > 0.05:
        notes.append(f"The survey says {believed_dbm:g}, so its path losses will be wrong.")
    if truth["world"] == "cable":
        level = f"{truth['reference_dbm']:.2f}"
        return [*notes, f"The cable delivers {level} dBm: give process --reference-dbm {level}"]
    place = "[{:.7f}, {:.7f}, {:g}]".format(*truth["beacon_position"])
    return [*notes, f"It stands at beacon.position = {place}, in the {truth['world']} world."]


def _echo(text: str) -> tuple[float, float]:
    if not (match := _ECHO.fullmatch(text.strip().lower())):
        raise InputError(f"--echo takes a delay in ns and a level in dB, as 1000,-6; not {text!r}.")
    return float(match[1]) / _PER_SECOND[match[2] or "ns"], float(match[3])
