"""The beacon's OFDM frame. docs/formats.md defines it for other implementations."""

import hashlib
import json
import re
from pathlib import Path

import numpy as np

from radiosurvey.acquisition.beacon.settings import BeaconMeasure, Waveform
from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.core.files import write_bytes
from radiosurvey.acquisition.outputs.output import Files, Output
from radiosurvey.acquisition.receivers.radio.sigmf_meta import write_meta

_DESCRIPTION = "One frame of the beacon"


def pilot_subcarriers(waveform: Waveform) -> Array:
    """The used subcarriers in rising order, without the centre one: -300..-1, 1..300."""
    upper = np.arange(1, waveform.used_subcarriers // 2 + 1)
    return np.concatenate([-upper[::-1], upper])


def pilots(waveform: Waveform) -> Array:
    """Unit QPSK values, (symbols, used subcarriers).

    The bits come from SHAKE-128 (FIPS 202), so no library's version can change them.
    """
    shape = (waveform.symbols_per_frame, waveform.used_subcarriers, 2)
    count = int(np.prod(shape))
    label = f"radiosurvey beacon {waveform.sequence_seed}".encode("ascii")
    stream = np.frombuffer(hashlib.shake_128(label).digest(-(-count // 8)), np.uint8)
    signs = 1.0 - 2.0 * np.unpackbits(stream)[:count].reshape(shape)
    values: Array = (signs[..., 0] + 1j * signs[..., 1]) / np.sqrt(2)
    return values


def frame(waveform: Waveform, peak_amplitude: float = 1.0) -> Array:
    """One frame as complex64, scaled so that its largest sample has the given magnitude."""
    spectra = np.zeros((waveform.symbols_per_frame, waveform.subcarriers), complex)
    spectra[:, pilot_subcarriers(waveform)] = pilots(waveform)
    bodies = np.fft.ifft(spectra, axis=1)
    samples = np.hstack([bodies[:, -waveform.prefix_samples :], bodies]).ravel()
    scaled: Array = (samples * (peak_amplitude / np.abs(samples).max())).astype(np.complex64)
    return scaled


def save_frame(path: Path, settings: BeaconMeasure, force: bool = False) -> Path:
    """Write one frame as a SigMF recording in `cf32_le`, and return its .sigmf-meta file."""
    stem = re.sub(r"\.sigmf-(meta|data)$", "", path.name)
    meta, data = f"{stem}.sigmf-meta", f"{stem}.sigmf-data"

    files = [Files(re.escape(name), _is_saved_frame) for name in (meta, data)]
    samples = frame(settings.waveform, settings.beacon.peak_amplitude).astype("<c8")
    fields = {"core:datatype": "cf32_le", "core:description": _DESCRIPTION}
    segment = {"core:sample_start": 0, "core:frequency": settings.waveform.frequency_hz}
    with Output(path.parent, "a saved frame", files, force=force).writing() as folder:
        write_bytes(folder / data, samples.tobytes())
        write_meta(folder / meta, settings, fields, [segment])
    return path.parent / meta


def _is_saved_frame(path: Path) -> bool:
    """Whether a file is one frame's metadata, or has the length that such metadata states."""
    fields = json.loads(path.with_suffix(".sigmf-meta").read_bytes())["global"]
    size = 8 * Waveform(**fields["radiosurvey:waveform"]).frame_samples
    fits = path.suffix == ".sigmf-meta" or path.stat().st_size == size
    return fits and bool(fields["core:description"] == _DESCRIPTION)
