"""Follows the cells of each carrier in single blocks, for the pre-flight check and the monitor."""

import math

import numpy as np
from threadpoolctl import ThreadpoolController

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.lte.settings import LteMeasure
from radiosurvey.acquisition.receivers.radio.probe import Levels, level_dbfs
from radiosurvey.acquisition.survey.settings import Survey
from radiosurvey.processing.measures.lte.air.tracking import CellTracker

_LOOK_S = 0.02  # Half a block: a search then costs a third, and finds cells 3 dB stronger.
_SHOWN = 3
_SUBCARRIER_HZ = 15e3


class LteProbe:
    """Gives the strongest cell's RSRP, all the power in a subcarrier, and the strongest cells."""

    def __init__(self, survey: Survey) -> None:
        settings = survey.part(LteMeasure).lte
        self._rate_hz = settings.sample_rate_hz
        self._trackers = {hz: CellTracker(self._rate_hz) for hz in settings.carriers_hz}
        self._threads = ThreadpoolController()

    def __call__(self, samples: Array, frequency_hz: float) -> Levels:
        tracker = self._trackers[min(self._trackers, key=lambda hz: abs(hz - frequency_hz))]
        samples = samples[: round(_LOOK_S * self._rate_hz)]
        # Idle BLAS threads spin, and starve the recorder.
        with self._threads.limit(limits=1), np.errstate(all="ignore"):
            cells = tracker.read(samples).cells
        cells = cells[np.isfinite(cells["rsrp_dbfs"])]
        cells = cells[np.argsort(-cells["rsrp_dbfs"])][:_SHOWN]
        all_dbfs = level_dbfs(samples) - 10 * math.log10(self._rate_hz / _SUBCARRIER_HZ)
        if not len(cells):
            return Levels(math.nan, all_dbfs)
        text = ", ".join(f"PCI {cell['pci']} {cell['rsrp_dbfs']:.1f}" for cell in cells)
        return Levels(float(cells["rsrp_dbfs"][0]), all_dbfs, text=f"{text} dBFS")
