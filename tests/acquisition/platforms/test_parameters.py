import pytest

from radiosurvey.acquisition.core.errors import InputError
from radiosurvey.acquisition.platforms.mavlink.parameters import CONFIGS, read_params
from radiosurvey.acquisition.platforms.px4.parameters import RULES
from radiosurvey.acquisition.survey_file import EXAMPLE, survey_text
from tests.builders import survey

SHIPPED = sorted((CONFIGS / "px4").glob("*.params"))


@pytest.mark.parametrize("path", SHIPPED, ids=lambda path: path.name)
def test_a_shipped_file_suits_qgroundcontrol_and_the_default_survey(path):
    rows = [line.split("\t") for line in path.read_text().splitlines() if not line.startswith("#")]
    assert all(len(row) == 5 and row[:2] == ["1", "1"] for row in rows)
    assert all(row[4] == "9" or (row[4] == "6" and row[3].isdigit()) for row in rows)
    assert RULES.differences(EXAMPLE, read_params(path)) == []


def test_a_real_vehicles_file_is_compared(cli, data, tmp_path):
    (real,) = data.glob("px4/*.params")
    theirs, ours = read_params(real), read_params(SHIPPED[0])
    assert all(type(theirs[name]) is type(ours[name]) for name in ours.keys() & theirs.keys())
    (tmp_path / "survey.toml").write_text(survey_text(EXAMPLE))
    table = [
        line.split()
        for line in cli("params", tmp_path / "survey.toml", "--file", real).splitlines()
    ]
    assert ["SER_TEL2_BAUD", "115200", "921600", "advised"] in table
    assert ["COM_LOW_BAT_ACT", "0", "3", "essential"] in table
    assert not {"SENS_GPS0_DELAY", "EKF2_GPS_DELAY", "NAV_RCL_ACT"} & {row[0] for row in table}


@pytest.mark.parametrize("name", ["EKF2_GPS_POS_Z", "SENS_GPS0_OFFZ"])
def test_the_gnss_offset_goes_by_the_vehicles_own_name(name):
    found = RULES.differences(survey(vehicle={"gnss_offset_m": [0, 0, -0.2]}), {name: 0.0})
    found = [(d.name, d.wanted) for d in found if d.name.endswith("Z")]
    assert found == [(name, -0.2)]


@pytest.mark.parametrize(
    "row", ["1\t1\tA_B\t0.5\t9", "1;1;a_b;0,5;9", "1,1,A_B,0.5,9", "1 1  A_B .5 9 "]
)
def test_a_file_as_people_save_it(tmp_path, row):
    (tmp_path / "p").write_text(f"\ufeffMy vehicle\r\n\r\n{row}\r\n1\t154\tA_B\t7\t9\r\n")
    assert read_params(tmp_path / "p") == {"A_B": 0.5}


@pytest.mark.parametrize("row", ["1\t1\tA_B\t0.5", "1\t1\tA_B\tx\t9", "1\t1\tA_B\t0.5\t6"])
def test_a_bad_row_is_named(tmp_path, row):
    (tmp_path / "p").write_text(f"# c\n{row}\n")
    with pytest.raises(InputError, match="line 2"):
        read_params(tmp_path / "p")


@pytest.mark.parametrize(
    ("name", "value", "differs"),
    [
        ("RTL_TYPE", 2, True),
        ("COM_RCL_EXCEPT", 1, True),
        ("COM_RCL_EXCEPT", 4, False),
        ("COM_RC_OVERRIDE", 2, True),
        ("COM_RC_OVERRIDE", 3, False),
        ("EKF2_GPS_DELAY", 60.0, False),
    ],
)
def test_only_unsafe_values_are_refused(name, value, differs):
    found = RULES.differences(EXAMPLE, read_params(SHIPPED[0]) | {name: value})
    assert [item.name for item in found if item.essential] == ([name] if differs else [])
    assert len(found) == differs
