"""What really happened in a simulated flight, for tests and the demo's report."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from radiosurvey.acquisition.beacon.settings import BeaconMeasure
from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.lte.settings import LteMeasure
from radiosurvey.acquisition.survey.settings import Survey
from radiosurvey.sim.air.beacon import transmit_power_dbm
from radiosurvey.sim.bench import TRUTH
from radiosurvey.sim.true_world import full_scale_at_port_dbm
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
    yaw_deg: Array


def block_truth(folder: Path, ticks: Array) -> BlockTruth:
    """Read the truth of the blocks that begin near `ticks` (N,) from a simulator's folder."""
    names = "tick", "latitude_deg", "longitude_deg", "z_m", "power_dbfs", "noise_dbfs", "yaw_deg"
    with (folder / TRUTH).open() as file:
        rows = np.array(sorted([row[n] for n in names] for row in map(json.loads, file)), float)
    table = rows[np.searchsorted((rows[1:, 0] + rows[:-1, 0]) / 2, ticks)]
    table[np.abs(table[:, 0] - ticks) > np.median(np.diff(rows[:, 0])) / 3] = np.nan
    tick, latitude_deg, longitude_deg, height_m, power_dbfs, noise_dbfs, yaw_deg = table.T
    snr_db = power_dbfs - noise_dbfs
    return BlockTruth(tick, latitude_deg, longitude_deg, height_m, power_dbfs, snr_db, yaw_deg)


def true_power_dbfs(survey: Survey, seed: int, latitude_deg: Array, longitude_deg: Array) -> Array:
    """The beacon's power at points (N,) of the survey's first height, with its fading."""
    positions = _on_survey(survey, latitude_deg, longitude_deg)
    sent_dbfs = transmit_power_dbm(survey.part(BeaconMeasure)) - full_scale_at_port_dbm(survey)
    power_dbfs: Array = sent_dbfs + World(survey, seed).gain_db(positions)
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
    levels -= full_scale_at_port_dbm(survey)
    carriers_hz = survey.part(LteMeasure).lte.carriers_hz
    pairs = zip(network.sectors, levels.T, strict=True)
    return {sector.name: level for sector, level in pairs if sector.frequency_hz in carriers_hz}


def true_channel_dbm(survey: Survey, seed: int, latitude_deg: Array, longitude_deg: Array) -> Array:
    """Each channel's power without noise, at points (N,) of the first height: (N, channels)."""
    return Emitters(survey, seed).power_dbm(_on_survey(survey, latitude_deg, longitude_deg))


def _on_survey(survey: Survey, latitude_deg: Array, longitude_deg: Array) -> Array:
    site = site_of(survey)
    east, north = site.field.east_north(latitude_deg, longitude_deg)
    height_m = site.height_m - survey.receiver.antenna_offset_m[2]
    return np.column_stack([east, north, np.full(len(east), height_m)])
