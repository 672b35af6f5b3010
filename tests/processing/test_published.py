import os
import pickle
from contextlib import suppress

import h5py
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import radiosurvey
from acquisition.errors import InputError
from processing.published import import_published

FLIGHT = {
    "m_meas_loc": np.arange(12.0).reshape(3, 4).T,
    "m_dB_power": np.array([[4], [3], [2], [1]], ">i4"),
}


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_all_published_files_import_unchanged(cli, data, tmp_path):
    paths = sorted(data.glob("published/**/*.pickle"))
    assert len(paths) == 35
    for path in paths:
        cli("import", path, "-o", tmp_path / "set.h5", "--force")
        ours, theirs = radiosurvey.load(tmp_path / "set.h5"), pickle.loads(path.read_bytes())
        np.testing.assert_array_equal(ours.value_db, theirs["m_dB_power"][:, 0])
        np.testing.assert_array_equal(np.c_[ours.xy, ours.rows["z_m"]], theirs["m_meas_loc"])
        assert ours.info.grid_spacing_m == (1.2 if path.parent.name == "usrp" else 4)
        assert ours.unit == ("dBm" if path.parent.name in ("rsrp", "rssi") else "dB")
        assert list(ours.info.transmitter_xyz_m or ()) == list(theirs.get("m_tx_loc", [[]])[0])


@pytest.mark.parametrize("protocol", [3, 4, 5])
def test_any_layout_of_array_is_read(tmp_path, protocol):
    (tmp_path / "f").write_bytes(pickle.dumps(FLIGHT, protocol))
    flight = import_published(tmp_path / "f")
    assert flight.xy.tolist() == [[0, 4], [1, 5], [2, 6], [3, 7]]
    assert flight.value_db.tolist() == [4, 3, 2, 1]


def test_a_pickle_that_asks_for_code_is_refused_unrun(cli, tmp_path):
    class MakesFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    (tmp_path / "f.pickle").write_bytes(pickle.dumps({**FLIGHT, "extra": MakesFolder()}))
    cli("import", tmp_path / "f.pickle", "-o", tmp_path / "s.h5", error="only NumPy arrays")
    assert [path.name for path in tmp_path.iterdir()] == ["f.pickle"]


@pytest.mark.parametrize(
    "power", [np.array([None] * 4), np.array(list("abcd")), np.zeros(3), [1, 2, 3, 4]]
)
def test_other_content_is_refused(tmp_path, power):
    (tmp_path / "f").write_bytes(pickle.dumps({**FLIGHT, "m_dB_power": power}))
    with pytest.raises(InputError):
        import_published(tmp_path / "f")


@given(st.integers(0, 300), st.binary(max_size=3))
def test_a_damaged_pickle_is_refused_or_still_whole(tmp_path_factory, at, junk):
    path, raw = tmp_path_factory.mktemp("p") / "f", pickle.dumps(FLIGHT, 4)
    path.write_bytes(raw[:at] + junk + raw[at + 1 :])
    with suppress(InputError):
        assert len(import_published(path).kept) == 4


def test_a_set_from_a_later_version_is_refused(tmp_path):
    (tmp_path / "f").write_bytes(pickle.dumps(FLIGHT))
    import_published(tmp_path / "f").save(tmp_path / "s.h5")
    with h5py.File(tmp_path / "s.h5", "r+") as file:
        file.attrs["format_version"] += 1
    with pytest.raises(InputError, match="newer"):
        radiosurvey.load(tmp_path / "s.h5")
