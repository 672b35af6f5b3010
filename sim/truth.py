"""What really happened in a simulated flight, for tests and the demo's report."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from radiosurvey.acquisition.beacon.settings import BeaconMeasure
from radiosurvey.acquisition.beacon.waveform import frame
from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.lte.settings import LteMeasure
from radiosurvey.acquisition.receivers.radio.settings import radio_settings
from radiosurvey.acquisition.receivers.soapy.settings import SoapySettings
from radiosurvey.acquisition.survey.settings import Survey
from radiosurvey.sim.bench import TRUTH
from radiosurvey.sim.radios.channel import RX_FULL_SCALE_DBM, link_gain_db
from radiosurvey.sim.radios.soapy_converter import full_scale_dbm
from radiosurvey.sim.world.beacon import World
from radiosurvey.sim.world.cells import STATIONS, Network
from radiosurvey.sim.world.emitters import Emitters
from radiosurvey.sim.world.lte import LteNetwork
from radiosurvey.sim.world.site import site_of


@dataclass(frozen=True)
class BlockTruth:
    """The true position and power at the middle of N blocks; NaN where none was delivered."""

    tick: Array  # The first sample's time. A streaming radio's is the host's, in samples.
    latitude_deg: Array
    longitude_deg: Array
    height_m: Array
    power_dbfs: Array
    snr_db: Array


def block_truth(folder: Path, ticks: Array) -> BlockTruth:
    """Read the truth of the blocks that begin near `ticks` (N,) from a simulator's folder."""
    with (folder / TRUTH).open() as file:
        rows = np.array(sorted(map(json.loads, file)))
    table = rows[np.searchsorted((rows[1:, 0] + rows[:-1, 0]) / 2, ticks)]
    table[np.abs(table[:, 0] - ticks) > np.median(np.diff(rows[:, 0])) / 3] = np.nan
    tick, latitude_deg, longitude_deg, height_m, power, noise = table.T
    power_dbfs = 10 * np.log10(np.maximum(power, 1e-30))
    snr_db = power_dbfs - 10 * np.log10(noise)
    return BlockTruth(tick, latitude_deg, longitude_deg, height_m, power_dbfs, snr_db)


def true_power_dbfs(survey: Survey, seed: int, latitude_deg: Array, longitude_deg: Array) -> Array:
    """The beacon's power at points (N,) of the survey's first height, with its fading."""
    positions = _on_survey(survey, latitude_deg, longitude_deg)
    measure = survey.part(BeaconMeasure)
    sent = np.mean(np.abs(frame(measure.waveform, measure.beacon.peak_amplitude)) ** 2)
    link_db = link_gain_db(measure.beacon.gain_db or 0.0, _usrp_gain_db(survey))
    power_dbfs: Array = 10 * np.log10(sent) + link_db + World(survey, seed).gain_db(positions)
    return power_dbfs


def true_cell_levels(
    survey: Survey, seed: int, latitude_deg: Array, longitude_deg: Array
) -> dict[str, dict[str, Array]]:
    """Return the true levels by metric and cell, at points (N,) of the survey's first height."""
    levels = Network(survey, seed).levels(_on_survey(survey, latitude_deg, longitude_deg))
    names = [station.name for station in STATIONS]
    return {metric: dict(zip(names, table.T, strict=True)) for metric, table in levels.items()}


def true_lte_rsrp_dbfs(
    survey: Survey, seed: int, latitude_deg: Array, longitude_deg: Array
) -> dict[str, Array]:
    """Return the RSRP of each cell on an `lte` survey's carriers, at points (N,) of its height."""
    network = LteNetwork(survey, seed)
    levels = network.rsrp_dbm(_on_survey(survey, latitude_deg, longitude_deg))
    levels += _usrp_gain_db(survey) - RX_FULL_SCALE_DBM
    carriers_hz = survey.part(LteMeasure).lte.carriers_hz
    pairs = zip(network.sectors, levels.T, strict=True)
    return {sector.name: level for sector, level in pairs if sector.frequency_hz in carriers_hz}


def true_channel_dbm(survey: Survey, seed: int, latitude_deg: Array, longitude_deg: Array) -> Array:
    """Each channel's power without noise, at points (N,) of the first height: (N, channels)."""
    return Emitters(survey, seed).power_dbm(_on_survey(survey, latitude_deg, longitude_deg))


def _usrp_gain_db(survey: Survey) -> float:
    """The gain at which the simulated USRP would read what the survey's radio reads."""
    radio = radio_settings(survey)
    if isinstance(radio, SoapySettings):
        return RX_FULL_SCALE_DBM - full_scale_dbm(radio.model, radio.gain_db)
    return radio.gain_db


def _on_survey(survey: Survey, latitude_deg: Array, longitude_deg: Array) -> Array:
    site = site_of(survey)
    east, north = site.field.east_north(latitude_deg, longitude_deg)
    height_m = site.height_m - survey.receiver.antenna_offset_m[2]
    return np.column_stack([east, north, np.full(len(east), height_m)])
