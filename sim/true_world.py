"""Writes down what holds throughout a simulation. docs/simulator.md describes the files."""

import json
import math
from pathlib import Path
from typing import Any

import numpy as np

from radiosurvey.acquisition.band.settings import BandMeasure
from radiosurvey.acquisition.beacon.settings import BeaconMeasure
from radiosurvey.acquisition.core.files import write_text
from radiosurvey.acquisition.receivers.radio.settings import RadioSettings, radio_settings
from radiosurvey.acquisition.receivers.soapy.settings import SoapySettings
from radiosurvey.acquisition.receivers.usrp.settings import master_clock_hz
from radiosurvey.acquisition.survey.settings import Survey
from radiosurvey.sim.air.beacon import transmit_power_dbm
from radiosurvey.sim.bench import TRUE_ANTENNA, TRUE_WORLD, TRUTH, Setup
from radiosurvey.sim.radios.channel import RX_FULL_SCALE_DBM, droop
from radiosurvey.sim.radios.soapy_converter import full_scale_dbm, roll_off
from radiosurvey.sim.world.antennas import vectors_at
from radiosurvey.sim.world.beacon import band_of
from radiosurvey.sim.world.emitters import EXPONENT, Emitters
from radiosurvey.sim.world.link import OverTheAir
from radiosurvey.sim.world.settings import Propagation
from radiosurvey.sim.world.site import site_of

_STEP_DEG = 3


def begin_truth(folder: Path, setup: Setup) -> None:
    """Replace an earlier simulation's truth with what is known before the first block."""
    for name in (TRUTH, TRUE_ANTENNA):
        (folder / name).unlink(missing_ok=True)
    write_text(folder / TRUE_WORLD, json.dumps(true_world(setup), indent=2) + "\n")
    survey, scene = setup.survey, setup.scene
    if not isinstance(survey.measure, BeaconMeasure) or scene.cable_db is not None:
        return
    if scene.airframe_db or survey.measure.link.receiving:
        grid = np.meshgrid(np.arange(0, 360, _STEP_DEG), np.arange(-90, 91, _STEP_DEG))
        gain_dbi = OverTheAir(survey, scene, setup.seed).receive_gain_dbi(vectors_at(*grid))
        rows = zip(*(column.ravel() for column in (*grid, gain_dbi)), strict=True)
        lines = [f"{azimuth},{elevation},{gain:.3f}\n" for azimuth, elevation, gain in rows]
        header = "azimuth_deg,elevation_deg,true_gain_dbi\n"
        write_text(folder / TRUE_ANTENNA, header + "".join(lines))


def true_world(setup: Setup) -> dict[str, Any]:
    """Return the contents of truth.json."""
    survey, measure, scene = setup.survey, setup.survey.measure, setup.scene
    fields: dict[str, Any] = {"format": "radiosurvey-truth", "seed": setup.seed}
    fields["measure"] = measure.name
    if isinstance(measure, BandMeasure):
        fields |= _own_transmitter(measure, Emitters(survey, setup.seed))
    if not isinstance(measure, BeaconMeasure):
        is_radio = isinstance(survey.receiver, RadioSettings)
        return fields | ({"calibration_db": full_scale_at_port_dbm(survey)} if is_radio else {})
    sent_dbm = transmit_power_dbm(measure)
    fields |= {
        "frequency_hz": measure.waveform.frequency_hz,
        "transmit_power_dbm": sent_dbm,
        "calibration_db": full_scale_at_port_dbm(survey) + _filter_loss_db(survey),
    }
    if scene.cable_db is not None:
        cable = {"cable_loss_db": scene.cable_db, "reference_dbm": sent_dbm - scene.cable_db}
        return fields | {"world": "cable"} | cable
    fields |= _stated(scene.propagation) if scene.propagation else {"world": "default"}
    place = site_of(survey).field.place(OverTheAir(survey, scene, setup.seed).beacon)
    fields["beacon_position"] = list(measure.beacon.position or place.values())
    for key, value in measure.link:
        if key.endswith("_antenna"):
            value = value.name if value else "isotropic"
        fields.setdefault(key, value or 0.0)  # The survey's transmit power is only a belief.
    return fields | {"airframe_db": scene.airframe_db}


def full_scale_at_port_dbm(survey: Survey) -> float:
    """The power at the simulated radio's port that reads 0 dBFS in the middle of its band."""
    radio = radio_settings(survey)
    if isinstance(radio, SoapySettings):
        return full_scale_dbm(radio.model, radio.gain_db)
    return RX_FULL_SCALE_DBM - radio.gain_db


def _filter_loss_db(survey: Survey) -> float:
    """What the radio's filters take from the beacon's power."""
    radio, waveform = radio_settings(survey), survey.part(BeaconMeasure).waveform
    offsets_hz, rate_hz = np.linspace(-0.5, 0.5, 601) * band_of(waveform), waveform.sample_rate_hz
    if isinstance(radio, SoapySettings):
        gain = roll_off(radio.model, rate_hz, offsets_hz)
    else:
        gain = droop(rate_hz, round(master_clock_hz(rate_hz) / rate_hz), offsets_hz)
    return -10 * math.log10(np.mean(gain**2))


def _own_transmitter(measure: BandMeasure, emitters: Emitters) -> dict[str, Any]:
    if emitters.own is None:
        return {}
    return {
        "transmitter_position": measure.transmitter.position,
        "transmitter_channel": measure.own_channel,
        "transmit_power_dbm": emitters.own_dbm,
        "path_loss_exponent": EXPONENT,
    }


def _stated(stated: Propagation) -> dict[str, Any]:
    return {
        "world": "stated",
        "path_loss_exponent": stated.exponent,
        "shadowing_db": stated.shadowing_db,
        "decorrelation_m": stated.decorrelation_m if stated.shadowing_db else None,
        "k_factor_db": stated.k_factor_db,
        "echoes": [echo._asdict() for echo in stated.echoes],
    }
