import numpy as np
import pytest
import sigmf
from hypothesis import given
from hypothesis import strategies as st

from radiosurvey.acquisition.beacon.settings import Waveform
from radiosurvey.acquisition.beacon.waveform import frame
from tests.signals import documented_frame


def test_the_saved_frame_is_the_documented_one(cli, tmp_path):
    cli("beacon", "--save", tmp_path / "frame.sigmf-meta")
    recording = sigmf.fromfile(tmp_path / "frame.sigmf-meta")
    recording.validate()
    expected = documented_frame() * 0.7 / np.abs(documented_frame()).max()
    np.testing.assert_allclose(recording.read_samples(), expected, atol=1e-6)


@given(
    st.sampled_from([256, 512, 2048]), st.integers(64, 120), st.integers(8, 128), st.integers(0, 99)
)
def test_any_frame_is_qpsk_on_the_central_subcarriers(size, half, prefix, seed):
    waveform = Waveform(
        subcarriers=size, used_subcarriers=2 * half, prefix_samples=prefix, sequence_seed=seed
    )
    symbols = frame(waveform, 0.5).reshape(12, size + prefix)
    assert np.abs(symbols).max() == pytest.approx(0.5)
    np.testing.assert_array_equal(symbols[:, :prefix], symbols[:, -prefix:])
    spectra = np.fft.fft(symbols[:, prefix:])
    distance = np.abs(np.fft.fftfreq(size, 1 / size))
    used = (distance >= 1) & (distance <= half)
    spectra /= np.abs(spectra).max()
    np.testing.assert_allclose(spectra[:, used] ** 4, -1, atol=1e-4)
    np.testing.assert_allclose(spectra[:, ~used], 0, atol=1e-5)
