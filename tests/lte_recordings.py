"""The live LTE recordings by Xianjun Jiao, and the cells that his own decoder found in them."""

import json

import numpy as np

# Each has 2 ports and 100 resource blocks.
STATED = {
    "fdd-1860-strong": (142, 86),
    "fdd-1860": (142, 86),
    "tdd-1890": (253,),
    "tdd-2565": (29, 28, 27),
    "fdd-1815-wide": (301,),
}
NOT_LTE = ("lte/noise-2646", "iq/V16-beacon-NB-IoT-uplink")
_TYPES = {"cu8": (np.uint8, 127.5, 128), "ci8": (np.int8, 0, 128), "ci16_le": ("<i2", 0, 32768)}


def load(data, name):
    """Return a recording's samples with full scale 1, its sample rate and its frequency."""
    meta = json.loads((data / f"{name}.sigmf-meta").read_text())
    kind, middle, full_scale = _TYPES[meta["global"]["core:datatype"]]
    values = np.fromfile(data / f"{name}.sigmf-data", kind).astype(np.float32)
    samples = ((values - middle) / full_scale).view(np.complex64)
    return samples, meta["global"]["core:sample_rate"], meta["captures"][0]["core:frequency"]


def cut(samples, rate_hz, block_s=0.04, gap_s=0.0):
    """Return whole blocks, with a gap after each."""
    length, step = round(block_s * rate_hz), round((block_s + gap_s) * rate_hz)
    return [samples[first : first + length] for first in range(0, len(samples) - length + 1, step)]
