"""The survey's channels, and the tunings that are planned for them."""

from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from radiosurvey.acquisition.band.tunings import Span, pieces_of, plan_tunings
from radiosurvey.acquisition.core.errors import InputError
from radiosurvey.acquisition.survey_file import read_survey

RATE_HZ, SHARE = 2.4e6, 0.75
HEAD = "[area]\nlatitude_deg = 47.4\nlongitude_deg = 8.5\n[band_power]\n"
ONE = 'channels = [{name = "a", centre_hz = 433e6, width_hz = 2e5}]\n'


def span(centre_hz, width_hz):
    return Span(centre_hz - width_hz / 2, centre_hz + width_hz / 2)


@given(
    st.lists(st.builds(span, st.floats(430e6, 440e6), st.floats(1e3, 6e6)), min_size=1, max_size=6)
)
def test_every_channel_is_covered_once_off_the_roll_off_and_narrow_ones_off_dc(spans):
    tunings_hz = plan_tunings(spans, RATE_HZ, SHARE)
    for low_hz, high_hz in spans:
        pieces = pieces_of(0, Span(low_hz, high_hz), tunings_hz, RATE_HZ, SHARE)
        assert (pieces[0].low_hz, pieces[-1].high_hz) == (low_hz, high_hz)
        assert all(one.high_hz == other.low_hz for one, other in pairwise(pieces))
        assert all(max(p.tuning_hz - p.low_hz, p.high_hz - p.tuning_hz) < 903e3 for p in pieces)
        if high_hz - low_hz < 850e3:
            assert len(pieces) == 1 and not low_hz - 20e3 < pieces[0].tuning_hz < high_hz + 20e3


def test_channels_share_a_tuning_and_keep_off_each_others_images():
    (tuning_hz,) = plan_tunings([span(433.0e6, 200e3), span(433.8e6, 200e3)], RATE_HZ, SHARE)
    assert abs(2 * tuning_hz - 433.0e6 - 433.8e6) >= 200e3
    assert len(plan_tunings([span(800e6, 10e6)], RATE_HZ, SHARE)) == 6
    (tuning_hz,) = plan_tunings([span(800e6, 1.4e6)], RATE_HZ, SHARE)
    assert abs(tuning_hz - 800e6) > 5e3  # It lies across DC, but its own carrier does not.


def test_init_writes_a_survey_without_a_beacon(cli, tmp_path):
    cli("init", tmp_path, "--measure", "BAND")
    path = tmp_path / "survey.toml"
    assert len(read_survey(path).measure.band.frequencies_hz) == 3
    said = cli("plan", path, "-o", tmp_path / "plan")
    assert "tunes to" in said and "beacon" not in (path.read_text() + said).lower()
    cli("beacon", path, error="a survey that has a [band_power]")
    cli("init", tmp_path / "b", "--measure", "power", error="must be one of beacon, band")


def test_channels_may_be_written_as_tables_in_any_case_and_spelling(tmp_path):
    (tmp_path / "a").write_text(HEAD + ONE)
    table = '[[Band_Power.Channels]]\nName = "a"\nCENTER_HZ = 433_000_000\nwidth_hz = 200000\n'
    (tmp_path / "b").write_text(HEAD.replace("[band_power]\n", table))
    assert read_survey(tmp_path / "a") == read_survey(tmp_path / "b")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "band_power.channels is missing"),
        (ONE.replace("433e6", "433"), "write 433 MHz as 433e6"),
        (ONE.replace("2e5", "200"), "its width_hz is in Hz"),
        (ONE.replace("2e5", "4e8"), "over 64 tunings"),
        (ONE.replace('"a"', '"../a"'), "letters and digits"),
        (ONE.replace("}]", '}, {name = "A", centre_hz = 1e8, width_hz = 1e5}]'), "two channels"),
        (ONE + "[beacon]\n", r"\[band_power\] replaces \[beacon\]"),
        (ONE.replace("2e5", "5e6") + "[flight]\nreadings_per_point = 3\n", "at least 7"),
    ],
)
def test_a_mistake_is_named(tmp_path, text, message):
    (path := tmp_path / "survey.toml").write_text(HEAD + text)
    with pytest.raises(InputError, match=message):
        read_survey(path)


@pytest.mark.parametrize(("keys", "share"), [("", 0.26), ("clock_error_ppm = 41\n", 0.0043)])
def test_an_unknown_oscillator_error_is_held_against_the_channels_width(tmp_path, keys, share):
    radio = '[receiver]\ndevice_args = "driver=rtlsdr"\n'
    (path := tmp_path / "survey.toml").write_text(HEAD + ONE + radio + keys)
    survey = read_survey(path)
    (found,) = survey.measure.findings(survey.receiver)
    assert found.value == pytest.approx(share, rel=0.01)
    assert found.status == ("pass" if keys else "warn")
