"""Small cellular surveys for tests to plan and fly."""

from radiosurvey.acquisition.survey_file import parse_survey


def cellular_survey(lines, length_m, flight=None, **modem):
    area = {"latitude_deg": 47.4, "longitude_deg": 8.5, "bearing_deg": 30, "line_spacing_m": 4}
    area |= {"lines": lines, "line_length_m": length_m}
    flight = {"check_line": False, **(flight or {})}
    return parse_survey({"area": area, "flight": flight, "modem": modem})
