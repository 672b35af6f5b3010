"""Antenna patterns: closed forms, tables as people save them, and MSI Planet files."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.interpolate import RegularGridInterpolator

from radiosurvey.acquisition.core.errors import InputError
from radiosurvey.acquisition.link.antenna import Antenna, Table, restored_pattern
from radiosurvey.acquisition.link.pattern_files import read_pattern, table_text
from radiosurvey.acquisition.survey_file import EXAMPLES, parse_survey, read_survey, survey_text

GRID = [(a, e) for e in range(-90, 91, 15) for a in range(-180, 181, 30)]
PROBES = np.array([[30, 90, 210, 330], [15, -45, 0, 60]])


def lobe_db(azimuth_deg, elevation_deg):
    """It has no symmetry that would hide a mirrored or swapped angle."""
    around, up = np.radians(azimuth_deg), np.radians(elevation_deg)
    return np.round(1 + 4 * np.cos(around - 0.7) * np.cos(up) + 2 * np.sin(up), 2)


def rows(line):
    return "".join(line(a, e, lobe_db(a, e)) + "\n" for a, e in GRID)


@pytest.fixture
def read(tmp_path):
    def read(text, encoding="utf-8"):
        (tmp_path / "a.txt").write_text(text, encoding)
        return read_pattern(tmp_path / "a.txt")

    return read


@pytest.mark.parametrize(
    ("name", "peak_dbi", "half_power_deg"), [("Dipole", 2.15, 39), ("monopole", 5.16, 39)]
)
def test_wires_radiate_all_their_power_with_the_textbook_beam(name, peak_dbi, half_power_deg):
    pattern, up_deg = read_pattern(name), np.arange(-89.95, 90, 0.1)
    power = 10 ** (pattern.gain_db(0, up_deg) / 10)
    assert np.average(power, weights=np.cos(np.radians(up_deg))) == pytest.approx(1, abs=1e-3)
    assert pattern.gain_db(77, [0, half_power_deg]) == pytest.approx([peak_dbi, peak_dbi - 3], 0.02)
    assert pattern.gain_db(0, 90) < -50


def test_an_antenna_is_pointed_tilted_and_turned_over():
    east_and_down = 0, np.cos(0.1), np.sin(0.1)
    sector = Antenna(read_pattern("dipole"), bearing_deg=90, downtilt_deg=np.degrees(0.1))
    assert np.cos(np.radians(sector.own_angles_deg(east_and_down))) == pytest.approx(1)
    hanging = Antenna(read_pattern("monopole"), roll_deg=180)
    assert hanging.gain_toward_db([[1, 0, 0.1], [1, 0, -0.1]]) == pytest.approx(
        [5.1, -60], abs=0.05
    )


MATRIX = "".join(
    f"{e};" + ";".join(str(lobe_db(a, e)) for a in range(0, 360, 30)) + "\n"
    for e in range(-90, 91, 15)
)
TABLES = {
    "plain": "azimuth_deg,elevation_deg,gain_db\n" + rows(lambda a, e, g: f"{a},{e},{g}"),
    "spreadsheet": "Gain by elevation\n\nGAIN (dBi);EL [°];AZ [°];\n"
    + rows(lambda a, e, g: f"{g};{e};{a};\n;;;").replace(".", ","),
    "dbd": "az\tel\tgain dBd\n" + rows(lambda a, e, g: f"{a % 360}\t{e}\t{g - 2.151:.3f}"),
    "solver": '"Freq [GHz]","Phi [deg]","Theta [deg]","dB(GainPhi) []","dB(GainTotal) []"\n'
    + rows(lambda a, e, g: f"2.4,{-a},{90 - e},-40,{g}"),
    "spaces": "Theta [deg.]  Phi   [deg.]  Abs(Gain)[dBi]\n------\n"
    + rows(lambda a, e, g: f"  {(90 - e) * (1 if a > 0 else -1)}  {-a + 180 * (a <= 0)}  {g}"),
    "radians": "azimuth_rad,elevation_rad,dBi\n"
    + rows(lambda a, e, g: f"{np.radians(a)},{np.radians(e)},{g}"),
    "matrix": "elevation/azimuth;" + ";".join(map(str, range(0, 360, 30))) + "\n" + MATRIX,
    "bare matrix": ";" + ";".join(map(str, range(0, 360, 30))) + "\n" + MATRIX,
}


@pytest.mark.parametrize("name", TABLES)
def test_a_table_gives_the_same_gains_however_it_is_saved(read, name):
    pattern = read(TABLES[name], "utf-16" if name == "spreadsheet" else "utf-8-sig")
    assert pattern.gain_db(*PROBES) == pytest.approx(lobe_db(*PROBES), abs=0.011)
    assert pattern.is_absolute


@pytest.mark.parametrize(
    ("text", "why"),
    [
        ("a,b,c\n1,2,3\n", "expected the columns"),
        ("az,el,gain\n" + rows(lambda a, e, g: f"{a},{90 - e},{g}"), 'name the column "theta"'),
        ("az,el,gain\n" + rows(lambda a, e, g: f"{a / 57.3},{e / 57.3},{g}"), "radians"),
        ("az,el,gain\n" + rows(lambda a, e, g: f"{a},{e},{g}\n{a},{e},{g + 1}"), "one frequency"),
        ("az,el,gain\n" + rows(lambda a, e, g: f"{a},{e},{g}").replace(".", ","), "Decimal commas"),
        ("az,el,gain (linear)\n0,0,1\n90,0,2\n", "not in dB"),
        ("az,el,gain H,gain V\n0,0,1,1\n", "keep only one of"),
        ("az,el,gain\n" + "".join(f"{9 * n},{n},1\n" for n in range(40)), "fill a grid"),
        ("az,el,gain\n0,0,(3)\n90,0,2\n", "under 'gain' are no plain numbers"),
        ("NAME x\nHORIZONTAL 360\n0 0\n", "no GAIN"),
        ("GAIN 3\nHORIZONTAL 360\n0 0\nVERTICAL 360\n0 0\n", "needs 360 lines"),
    ],
    ids=range(11),
)
def test_a_file_that_would_be_misread_is_refused(read, text, why):
    with pytest.raises(InputError, match=why):
        read(text)


def test_what_a_table_does_not_cover_is_unknown(read):
    front = "".join(f"{a},{e},{a / 10}\n" for a in range(-60, 61, 10) for e in (-10, 0, 10))
    pattern = read("az,el,gain\n" + front)
    gains_db = pattern.gain_db([-55, 60, 0, 61, 180, 0], [3, 0, 14, 0, 0, 16])
    assert gains_db == pytest.approx([-5.5, 6, 0, np.nan, np.nan, np.nan], nan_ok=True)
    assert read("elevation,gain\n-90,-9\n0,1\n90,-9\n").gain_db(123, 45) == pytest.approx(-4)
    assert not read("elevation,gain\n-90,-9\n0,0\n90,-9\n").is_absolute


@given(st.integers(0, 999), st.sampled_from([1, 3, 7, 12]), st.integers(1, 7), st.booleans())
def test_a_written_or_stored_table_is_read_back(tmp_path_factory, seed, around, up, absolute):
    rng, path = np.random.default_rng(seed), tmp_path_factory.getbasetemp() / "written.csv"
    gains_db = np.where(rng.random((up, around)) < 0.1, np.nan, rng.normal(0, 8, (up, around)))
    gains_db[0, 0] = 1
    angles = np.arange(around) * 360 / around - 170, np.linspace(-80, 60, up)
    pattern = Table.of("a", *angles, gains_db, absolute)
    path.write_text(table_text(pattern))
    again = read_pattern(path)
    nodes = np.array(again.azimuths_deg)[:, None], again.elevations_deg
    assert again.is_absolute == absolute
    assert again.gain_db(*nodes) == pytest.approx(pattern.gains_db.T, abs=0.02, nan_ok=True)
    assert restored_pattern(json.loads(json.dumps(pattern.stored()))) == pattern


@pytest.mark.parametrize("name", ["transmitter", "receiver"])
def test_real_tables_against_scipy(data, name):
    path = data / f"aerpaw/pattern-{name}.csv"
    up, around, gain_db = np.loadtxt(path, delimiter=",", skiprows=1).T.reshape(3, 61, 120)
    closed_db = np.column_stack([gain_db, gain_db[:, 0]])
    theirs = RegularGridInterpolator((up[:, 0], [*around[0], -180]), closed_db)
    azimuth_deg, elevation_deg = np.random.default_rng(0).uniform(-90, 90, (2, 2000)) * [[2], [1]]
    ours_db = read_pattern(path).gain_db(azimuth_deg, elevation_deg)
    assert ours_db == pytest.approx(theirs((elevation_deg, azimuth_deg)), abs=0.01)


@pytest.mark.parametrize(
    "gain", ["GAIN 15", "gain 15,00 dBd", "GAIN\t17.15 dBi", "GAIN (dBi) 17.15"]
)
def test_a_planet_file_of_a_sector_that_is_tilted_down(read, gain):
    """The cuts are 3GPP's parabolas, 6 degrees down, and weaker on the left."""
    turn = (np.arange(360) + 180) % 360 - 180
    horizontal = np.minimum(12 * (turn / np.where(turn < 0, 50, 65)) ** 2, 25)
    vertical = np.minimum(12 * ((turn - 6) / 10) ** 2, 25)
    cuts = ("".join(f"{n}.0\t{x:.2f}\r\n" for n, x in enumerate(c)) for c in (horizontal, vertical))
    pattern = read("NAME a\n{}\nTILT 6\nHORIZONTAL 360\n{}VERTICAL 360\n{}".format(gain, *cuts))
    gains_db = pattern.gain_db([0, 0, 0, 32.5, -25, 180], [-6, -11, 6, -6, -6, 0])
    assert gains_db - 17.15 == pytest.approx([0, -3, -17.28, -3, -3, -25], abs=0.02)


@pytest.mark.parametrize("measure", ["beacon", "band"])
def test_a_survey_keeps_a_pattern_whose_file_is_gone(tmp_path, measure):
    (tmp_path / "a.csv").write_text(TABLES["plain"])
    text = survey_text(EXAMPLES[measure])
    text = text.replace('# transmit_antenna = "dipole"', 'transmit_antenna = "a.csv"')
    (tmp_path / "s.toml").write_text(text)
    survey = read_survey(tmp_path / "s.toml")
    (tmp_path / "a.csv").unlink()
    again = parse_survey(json.loads(json.dumps(survey.table())))
    assert again == survey and survey_text(survey) == text and again.measure.name == measure
    assert again.measure.link.transmit_antenna.gain_db(*PROBES) == pytest.approx(lobe_db(*PROBES))
    with pytest.raises(InputError, match=r"a\.csv does not exist"):
        read_survey(tmp_path / "s.toml")
