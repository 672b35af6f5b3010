import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from radiosurvey.acquisition.core.errors import InputError
from radiosurvey.acquisition.routes.kinds import route_of
from radiosurvey.acquisition.routes.plan import make_plans
from radiosurvey.acquisition.survey_file import EXAMPLE, read_survey, survey_text
from tests.builders import survey

TEXT = survey_text(EXAMPLE)


def read(tmp_path, text):
    (tmp_path / "survey.toml").write_bytes(text.encode())
    return read_survey(tmp_path / "survey.toml")


def test_the_template_has_the_papers_values_and_no_transmit_gain(tmp_path):
    s = read(tmp_path, TEXT)
    assert (s.area.lines, s.area.line_spacing_m) == (45, 1.2)
    assert (s.flight.height_m, s.flight.speed_m_s) == ((7,), 4)
    assert tuple(s.measure.waveform.model_dump().values()) == (918e6, 5e6, 1024, 600, 256, 12, 0)
    assert (s.receiver.blocks_per_s, s.receiver.block_samples) == (15, 100_000)
    assert s.measure.beacon.gain_db is None


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("speed_m_s", "sped_m_s", r"flight.sped_m_s \(did you mean flight.speed_m_s"),
        ("[flight]", "[flihgt]", "unknown key flihgt"),
        ("lines = 45", "lines = 45\nheight_m = 3", "did you mean flight.height_m"),
        ("height_m = 7.0", "height_m = -7", "flight.height_m = -7"),
        ("height_m = 7.0", "height_m = nan", "flight.height_m"),
        ("height_m = 7.0", "height_m = [7, 7.5]", "flight.height_m.*2 m apart"),
        ("speed_m_s = 4.0", "speed_m_s = true", "flight.speed_m_s"),
        ("lines = 45", "lines = 4.5", "area.lines"),
        ("line_spacing_m = 1.2", "line_spacing_m = 1,2", "line_spacing_m = 1,2"),
        ("latitude_deg = 58.34", "", "area.latitude_deg is missing"),
        ("used_subcarriers = 600", "used_subcarriers = 2000", "used_subcarriers must be less"),
        ("blocks_per_s = 15.0", "blocks_per_s = 60", "receiver.blocks_per_s"),
        ('"type=b200"', '""', "beacon.device_args"),
        ("# takeoff_latitude", "takeoff_latitude", "takeoff_longitude_deg"),
        ("# polygon_file", "polygon_file", "replaces latitude_deg"),
    ],
)
def test_a_mistake_is_named(tmp_path, old, new, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, TEXT.replace(old, new))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("height_m = 7.0", "height_m = 0.5", "flight.height_m = 0.5: must be greater than or eq"),
        ("height_m = 7.0", "height_m = []", "flight.height_m = []: must have at least 1 item."),
        ("\nlatitude_deg", "\nlatitude_dg", "unknown key area.latitude_dg (did you mean"),
        ("[area]", "[aera]", "unknown key aera"),
        ("[0.0, 0.0, 0.0]", "[0.5]", "receiver.antenna_offset_m = [0.5]: has too few items"),
        ("[0.0, 0.0, 0.0]", "0.5", "receiver.antenna_offset_m = 0.5: must be a list"),
    ],
)
def test_one_mistake_gets_one_message(tmp_path, old, new, message):
    with pytest.raises(InputError) as caught:
        read(tmp_path, TEXT.replace(old, new))
    assert message in str(caught.value) and ";" not in str(caught.value)


def test_a_file_saved_on_windows_in_other_case_reads_the_same(tmp_path):
    text = (
        TEXT.replace("[area]", "[Area]").replace("speed_m_s", "SPEED_M_S").replace('"RX2"', '"rx2"')
    )
    assert read(tmp_path, "\ufeff" + text.replace("\n", "\r\n")) == EXAMPLE


@given(st.floats(-80, 80), st.floats(70e6, 6e9), st.text("ab\"\\'#=é ", max_size=9))
def test_written_settings_read_back(tmp_path_factory, latitude, frequency, text):
    original = survey(
        area={"latitude_deg": latitude},
        waveform={"frequency_hz": frequency},
        receiver={"device_args": "serial=x" + text},
    )
    assert read(tmp_path_factory.mktemp("s"), survey_text(original)) == original


def polygon_survey(tmp_path, geometry):
    feature = {"type": "Feature", "properties": {}, "geometry": geometry}
    (tmp_path / "f.json").write_text(
        json.dumps({"type": "FeatureCollection", "features": [feature]})
    )
    return read(tmp_path, '[area]\npolygon_file = "f.json"\nline_spacing_m = 10')


# On the equator, 0.001 degrees are 111.32 m east and 110.57 m north.
TRIANGLE = [[0, 0], [0.001, 0], [0, 0.001], [0, 0]]


def test_lines_follow_a_polygon(tmp_path):
    s = polygon_survey(tmp_path, {"type": "Polygon", "coordinates": [TRIANGLE]})
    lines = route_of(s).lines
    assert len(lines) == 12
    for line in lines:
        east_m = line.x_m + 0.66
        assert line.far_m - line.near_m == pytest.approx(110.57 * (1 - east_m / 111.32), abs=0.02)


@pytest.mark.parametrize(
    ("geometry", "message"),
    [
        ({"type": "Polygon", "coordinates": [TRIANGLE, TRIANGLE]}, "1 holes"),
        ({"type": "Point", "coordinates": [0, 0]}, "0 polygons"),
        ({"type": "Polygon", "coordinates": [[[5e5, 6e6]] * 4]}, "longitude, latitude"),
        ({"type": "Polygon", "coordinates": [[[0, 0], [1, 0], [0, 1]]]}, "1,000 lines"),
        ({"type": "Polygon"}, "not valid GeoJSON"),
    ],
)
def test_an_unusable_polygon_is_refused(tmp_path, geometry, message):
    with pytest.raises(InputError, match=message):
        polygon_survey(tmp_path, geometry)


def test_the_check_line_is_no_sliver_at_a_polygons_corner(tmp_path):
    diamond = [[0, 0], [0.001, 0.001], [0.002, 0], [0.001, -0.001], [0, 0]]
    s = polygon_survey(tmp_path, {"type": "Polygon", "coordinates": [diamond]})
    plan = make_plans(s)[0]
    first_m, check_m = (np.ptp([point.y_m for point in plan.passes[n]]) for n in (0, -1))
    assert first_m < 30 and check_m > 120
