"""Other people's logs. The expected values are written here, or come with the public files."""

import csv
import io
import zipfile
from datetime import UTC, datetime, timedelta, timezone

import numpy as np
import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyproj import Geod

import radiosurvey
from radiosurvey.acquisition.core.errors import InputError
from radiosurvey.acquisition.core.frame import LocalFrame
from radiosurvey.api.tables import import_log
from radiosurvey.processing.importers.logs import table
from radiosurvey.processing.importers.logs.numbers import degrees, numbers
from radiosurvey.processing.importers.logs.times import read_times
from radiosurvey.processing.sets.flags import Flag
from tests.builders import lawnmower_xy, make_set

CLEAN = """time,latitude,longitude,altitude,rsrp,pci
2024-03-25 13:10:05,47.4001,-8.5002,30.48,-81.5,7
2024-03-25 13:10:06,47.4011,-8.5002,30.48,-90,7
2024-03-25 13:10:08,47.4011,-8.5022,60.96,-100.25,310
"""
HEADER, *BODY = CLEAN.splitlines(keepends=True)


@pytest.fixture
def read(tmp_path):
    def read(text, **options):
        (tmp_path / "log.csv").write_bytes(text.encode())
        return import_log(tmp_path / "log.csv", **options)

    return read


def assert_clean(log):
    assert log.kept.all() and log.value_db.tolist() == [-81.5, -90, -100.25] and log.unit == "dBm"
    assert log.rows["time_s"].tolist() == [0, 1, 3]
    assert log.rows["z_m"] == pytest.approx([30.48, 30.48, 60.96])
    assert log.rows["cell"].tolist() == [b"cell-7", b"cell-7", b"cell-310"]
    north_m, west_m = Geod(ellps="WGS84").line_lengths(
        [-8.5002, -8.5002, -8.5022], [47.4001, 47.4011, 47.4011]
    )
    assert np.diff(log.xy, axis=0) == pytest.approx(
        np.array([[0, north_m], [-west_m, 0]]), abs=0.01
    )


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", "\t"),
        CLEAN.replace("25 13", "25T13").replace(",", "   "),
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        "sep=,\nDrive test: time, latitude\n\n" + CLEAN + "\nExported by me, today, 1, 2, 3, 4, 5",
        HEADER + ",,,,,\n\n" + BODY[0] + HEADER + BODY[1] + BODY[2] + "Average,47.4,-8.5,40,-90,\n",
        "TIME, Lat (deg), LNG [°], Altitude (m), RSRP (dBm), Pci\n" + "".join(BODY),
        CLEAN.replace("altitude", "alt_ft").replace("30.48", "100").replace("60.96", "200"),
        CLEAN.replace("30.48", "100 ft").replace("60.96", "200feet"),
        CLEAN.replace("2024-03-25 ", "25/03/2024 ").replace(",-8.", ",\u22128."),
        CLEAN.replace("time", "date,time").replace("2024-03-25 13", "3/25/24,13"),
        CLEAN.replace("47.4001", '"47,4001"').replace("-90", "-90 dBm").replace(",7", ",7.0"),
        CLEAN.replace("-8.5002", "8°30'00.72\"W"),
    ],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(read, text):
    assert_clean(read(text))


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-16-be"])
def test_a_spreadsheets_unicode_text(tmp_path, encoding):
    (tmp_path / "a.txt").write_text(CLEAN.replace(",", "\t"), encoding, newline="\r\n")
    assert_clean(import_log(tmp_path / "a.txt"))


@pytest.mark.parametrize("separator", ",;\t ")
@pytest.mark.parametrize("header", ["", "Zeit,Breite,Länge,Höhe,Pegel,Zelle\n", HEADER])
def test_columns_by_their_numbers(read, header, separator):
    text = (header + "".join(BODY)).replace("25 13", "25T13").replace(",", separator)
    numbered = dict(
        zip(("time", "latitude", "longitude", "height", "value", "cell"), "123456", strict=True)
    )
    assert_clean(read(text.replace(".", ",") if separator == ";" else text, unit="dBm", **numbered))
    with pytest.raises(InputError, match="columns 1 to 6, not 7"):
        read(text, **numbered | {"value": "7"})


def test_a_workbook(cli, tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes"])
    for name in ("Monday", "Tuesday"):
        sheet = book.create_sheet(name)
        for row in (["A title"], [], HEADER.strip().split(",")):
            sheet.append(row)
        for time, *values in csv.reader(BODY):
            sheet.append([datetime.fromisoformat(time), *map(float, values)])
        book.save(tmp_path / f"{name}.xlsx")
    assert_clean(import_log(tmp_path / "Monday.xlsx"))
    command = "import", tmp_path / "Tuesday.xlsx", "-o", tmp_path / "a.h5"
    cli(*command, error="['Monday', 'Tuesday']; name one with --sheet")
    cli(*command, "--sheet", "tuesday")
    assert_clean(radiosurvey.load(tmp_path / "a.h5"))
    sheet["XFD100000"] = 1
    book.save(tmp_path / "Tuesday.xlsx")
    cli(*command, "--force", error="20,000,000 cells")
    with zipfile.ZipFile(tmp_path / "Tuesday.xlsx", "w") as archive:
        archive.writestr("other", "")
    cli(*command, "--force", error="no .xlsx workbook")


def test_what_is_no_reading_is_left_out_and_counted(cli, tmp_path):
    rows = ["1,2,-80,3,LTE", "1.1,2,-81,3,5G", "0,0,-70,3,LTE", "1,2,-70,1,LTE", ",,-70,3,LTE"]
    rows += [f"1,2,{level},3,LTE" for level in (-200, 0, 2147483647, -140, -111, "-", "n/a")]
    rows += ["1,2,-60,3,HSPA+", "1,2,5,-70,3,LTE", "91,2,-70,3,LTE"]
    (tmp_path / "a.csv").write_text("\n".join(["lat,lon,rsrp,fix_type,rat", *rows, "1.1,2,-8"]))
    output = cli("import", tmp_path / "a.csv", "-o", tmp_path / "a.h5", "--missing", -111)
    log = radiosurvey.load(tmp_path / "a.h5")
    assert log.value_db.tolist() == [-80, -81] and "2 readings of 15 rows" in output
    assert np.isnan(log.rows["value_db"][log.flagged(Flag.NO_VALUE | Flag.NO_SERVICE)]).all()
    for line in ("1 row of another technology (HSPA+)", "5 rows with a placeholder"):
        assert line in output
    assert "4 rows without a position" in output and "1 row with more fields" in output


def test_zero_is_a_reading_only_near_others(read):
    assert read("x,y,snr\n0,0,0\n9,0,4\n").value_db.tolist() == [0, 4]
    assert read("x,y,power\n0,0,0\n9,0,-74\n5,5,-999\n").value_db.tolist() == [-74]


@pytest.mark.parametrize(
    ("text", "cells", "metric"),
    [
        (  # Network Survey, on a phone that writes decimal commas in its positions.
            "# Created by Network Survey version=1.0\n"
            "deviceTime,latitude,longitude,missionId,mcc,tac,eci,earfcn,pci,rsrp,rsrq,signalStrength\n"
            '2025-10-10T13:58:27.603-04:00,"37,7","-122,4",NS1,310,4,77,850,12,-90.0,-9,-60\n'
            '2025-10-10T13:58:27.604-04:00,"37,7","-122,4",NS1,,,,5110,12,-99.0,-14,-61\n',
            [b"cell-850-12", b"cell-5110-12"],
            "rsrp",
        ),
        (  # OpenCellID's measurements, where a positive signal is in ASU.
            "mcc,mnc,lac,cellid,lon,lat,signal,measured_at,rating,act,pci\n"
            "262,2,434,9200,9.43,52.89,-90,1389472208000,5,LTE,4\n"
            "262,2,434,9201,9.44,52.89,-99,1389472209000,5,LTE,\n"
            "262,2,434,9201,9.44,52.89,14,1389472210000,5,LTE,\n"
            "262,2,434,17,9.44,52.89,-70,1389472211000,5,GPRS,\n",
            [b"cell-262-2-434-9200", b"cell-262-2-434-9201"],
            "rsrp",
        ),
        (  # G-NetTrack's own log.
            "Timestamp\tLongitude\tLatitude\tNode\tCellID\tNetworkTech\tNetworkMode\tLevel\tSNR\n"
            "2019.12.14_10.16.30\t-8.3\t51.9\t430\t12\t4G\tLTE\t-90\t3\n"
            "2019.12.14_10.16.31\t-8.4\t51.9\t431\t12\t4G\tLTE\t-99\t3\n"
            "2019.12.14_10.16.32\t-8.4\t51.9\t12\t521\t3G\tHSPA+\t-69\t-\n",
            [b"cell-430-12", b"cell-431-12"],
            "rsrp",
        ),
        ("East (m),North (m),Power [dBm],BSSID\n0,0,-90,ab:1\n5,5,-99,\n", [b"ab:1", b""], None),
    ],
)
def test_exports_are_recognised(read, text, cells, metric):
    log = read(text)
    assert log.value_db.tolist() == [-90, -99] and log.rows["cell"][log.kept].tolist() == cells
    assert (log.info.metric, log.unit) == (metric, "dBm")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("lat,lon,sinr,rsrq\n1,2,8,-9\n", "could be 'sinr', 'rsrq'; name it with --value"),
        ("lat,lon,lte_rsrp,nr_ssRsrp\n1,2,-80,-90\n", "could be 'lte_rsrp', 'nr_ssRsrp'"),
        ("tx lat,tx lon,rx lat,rx lon,rssi\n1,2,3,4,-80\n", "name the one that moves"),
        ("lat,GPS lat,lon,rsrp\n1,1,2,-80\n", "could be 'lat', 'GPS lat'"),
        ("lat,lon,foo\n1,2,3\n", "--value; it has 'lat', 'lon', 'foo'"),
        ("time,rssi\n1,-80\n", "--track"),
        ("1,2,3\n4,5,6\n", "no header"),
        (
            "X,Y,rssi\n8.51,47.41,-80\n8.52,47.42,-70\n",
            "pass --longitude 'X' --latitude 'Y'; if they are metres, --x 'X' --y 'Y'",
        ),
        ("lat,lon,rssi\n474000000,85000000,-80\n", "in degrees"),
        ("lat,lon,rssi\n" + "47,4,8,5,-80\n" * 3, "Decimal commas"),
        ("x;y;rssi\n1.186;2;-80\n512;3;-70\n", "1.186 could be a fraction or thousands"),
        ('lat,lon,rssi\n1,2,"-80\n1,3,-70\n', "quotes"),
        ("lat,lon,power (mW)\n1,2,0.1\n", "not in dB"),
        ("lat,lon,signal,act\n1,2,-80,GSM\n1,2,-70,UMTS\n", "--technology"),
        ("lat,lon,rsrp\n1,2,weak\n", "first entry is 'weak'"),
        ("time,x,y,rssi\n1/2/24 9:00,1,2,-80\n1/3/24 9:00,5,2,-80\n", "--date-order"),
        ("PK" + "\0" * 50, "not text"),
    ],
)
def test_nothing_is_guessed(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def test_options_name_columns_and_cell_names_stay_in_the_folder(cli, tmp_path):
    names = "../../up", "=1+1", "A", "a"
    rows = "".join(f"{n};{n};-5{n};{name};{10 * n}\n" for n, name in enumerate(names))
    (tmp_path / "a.csv").write_text("Titel\nOst;Nord;Pegel;Sender;Höhe\n" + rows + "9;9;-1;A;99")
    columns = (
        "--x",
        "ost",
        "--y",
        "Nord",
        "--value",
        "Pegel",
        "--cell",
        "Sender",
        "--height",
        "höhe",
    )
    command = "import", tmp_path / "a.csv", "-o", tmp_path / "out", *columns, "--heights", 0, 30
    assert "(4 sets)" in cli(*command)
    cli(*command, error="--force")
    sets = map(radiosurvey.load, (tmp_path / "out").iterdir())
    assert {s.info.cell: s.value_db.tolist() for s in sets} == {
        name: [-50 - n] for n, name in enumerate(names)
    }


def test_limits_are_refused(cli, tmp_path, monkeypatch, read):
    with (tmp_path / "big.csv").open("wb") as file:
        file.truncate(500_000_001)
    cli(
        "import",
        tmp_path / "big.csv",
        "-o",
        tmp_path / "out",
        error="limit for a CSV log is 500 MB",
    )
    monkeypatch.setattr(table, "MAX_ROWS", 2)
    with pytest.raises(InputError, match="over 2 rows"):
        read(CLEAN)


def test_the_public_logs(cli, data, tmp_path):
    assert "(10 sets): 1,413 readings" in cli(
        "import", data / "logs/uav_lte_40m.csv", "-o", tmp_path
    )
    values = np.concatenate([radiosurvey.load(path).value_db for path in tmp_path.glob("*.h5")])
    assert len(values) == 1413 and values.mean() == pytest.approx(-80.766, abs=5e-4)

    output = cli("import", data / "logs/uav_lte_80m.csv", "-o", tmp_path / "80.h5")
    assert "20 readings" in output and "single position" in output
    cli("map", tmp_path / "80.h5", "-o", tmp_path / "80", error="single position")

    with (cork := data / "logs/gnettrack_drive_cork.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if row["NetworkMode"] in ("LTE", "5G")]
    assert "719 readings of 1,155 rows" in cli("import", cork, "-o", tmp_path / "cork.h5")
    log = radiosurvey.load(tmp_path / "cork.h5")
    assert log.value_db.tolist() == [int(row["RSRP"]) for row in rows if row["RSRP"] != "-200"]
    assert len(np.unique(log.all_xy, axis=0)) == 81 and log.info.frame.latitude_deg > 51
    cli("map", tmp_path / "cork.h5", "-o", tmp_path / "cork")
    mapped = np.loadtxt(tmp_path / "cork/map.csv", delimiter=",", skiprows=1, usecols=(0, 1, 3, 4))
    assert log.value_db.min() - 3 < mapped[:, 2].min() < mapped[:, 2].max() < log.value_db.max() + 3
    # It is a band along the road, which ends where the drive's mean level would say as much.
    assert np.linalg.norm(mapped[:, None, :2] - log.xy, axis=-1).min(axis=1).max() < 400
    assert mapped[:, 3].max() < log.value_db.std()


def test_an_export_imports_back_and_holds_no_formula(cli, tmp_path):
    xy = lawnmower_xy(lines=2, length_m=1)
    names = [b"=cmd|x", b"+1", b"-2", b"@a", b"'=q", b" =s", 'é,"\n'.encode(), b""]
    rows = {
        "cell": np.array(names),
        "flags": np.array([0] * 7 + [Flag.OFF_SURVEY | Flag.BLANKED], np.uint32),
        "line": np.arange(8, dtype=np.int32),
        "subband_db": np.float32(xy) / 3,
    }
    about = {"frame": LocalFrame(47, 8, 20), "subband_hz": (1, 2), "grid_spacing_m": 1.2}
    original = make_set(xy, -xy[:, 1] / 3, rows, source="=evil()", unit="dBFS", **about)
    original.save(tmp_path / "a.h5")
    for name, flags, expected in (
        ("b", ["--all"], original),
        ("c", [], original.select(original.kept)),
    ):
        cli("export", tmp_path / "a.h5", "-o", tmp_path / f"{name}.csv", *flags)
        cli(
            "import", tmp_path / f"{name}.csv", "-o", tmp_path / f"{name}.h5", "--value", "value_db"
        )
        again = radiosurvey.load(tmp_path / f"{name}.h5")
        np.testing.assert_equal(again.rows, expected.rows)
        assert again.info == original.info and again.rows["line"].dtype == np.int32
    header, *body = csv.reader(io.StringIO((tmp_path / "b.csv").read_text()))
    assert all(row[header.index("cell")][:1] in ("'", "é", "") for row in body)
    assert not any(cell.strip().startswith(("=", "+", "@")) for row in body for cell in row)

    with (tmp_path / "d.csv").open("w") as file:  # Without the row that describes the set.
        csv.writer(file).writerows([header, *body[1:]])
    edited = import_log(tmp_path / "d.csv")
    assert edited.value_db.tolist() == original.value_db[1:].tolist() and edited.unit == "dBFS"


@given(
    st.lists(st.floats(-9e6, 9e6), min_size=1), st.sampled_from([",.", ".,", " ,", "'.", "\xa0,"])
)
def test_numbers_in_any_locale(values, marks):
    texts = [f"{v:,.2f}".translate({ord(","): marks[0], ord("."): marks[1]}) for v in values]
    assert numbers([*texts, "n/a"], "x")[:-1] == pytest.approx(values, abs=0.00501)


@given(st.integers(-179, 179), st.integers(0, 59), st.integers(0, 599))
def test_degrees_minutes_and_seconds(whole, minutes, tenths):
    size = abs(whole) + minutes / 60 + tenths / 36_000
    text = f"{abs(whole)}° {minutes}' {tenths / 10}\" {'W' if whole < 0 else 'E'}"
    assert degrees([text])[0] == pytest.approx(-size if whole < 0 else size)


@given(
    st.datetimes(datetime(2001, 1, 1), datetime(2060, 1, 1)),
    st.sampled_from(
        [
            *("%Y-%m-%dT%H:%M:%S.%fZ", "%Y.%m.%d_%H.%M.%S", "%d.%m.%Y %H:%M:%S,%f"),
            *("%m/%d/%Y %I:%M:%S %p", "%d %b %Y %H:%M:%S", "%b %d, %Y %H:%M:%S", "%Y%m%d %H:%M:%S"),
            *("%Y-%m-%d %H:%M:%S%z", "%Y/%m/%d %H:%M:%S %z"),
        ]
    ),
)
def test_times_in_any_spelling(moment, form):
    moment = moment.replace(microsecond=0, tzinfo=UTC)
    zone = timezone(-timedelta(hours=3, minutes=30)) if "%z" in form else UTC
    for text in (moment.astimezone(zone).strftime(form), f"{moment.timestamp() * 1e3:.0f}"):
        times = read_times([text, ""], "", "mdy", True, "")
        assert times.since == "1970" and times.seconds[0] == pytest.approx(
            moment.timestamp(), abs=1e-3
        )


@given(st.lists(st.text("0123456789.,:-/ TPe°'", max_size=22)))
def test_any_text_gives_a_number_or_none(texts):
    assert not np.isinf([numbers(texts), degrees(texts)]).any()
    assert len(read_times(texts, "", "dmy", True, "").seconds) == len(texts)


def test_a_placeholder_date_spoils_no_other():
    times = read_times(["0001-01-01 00:00:00", "1970-01-02 00:00:00.5"], "", None, False, "")
    assert times.seconds[1] == 86_400.5


def test_times_of_day_run_on_past_midnight():
    times = read_times(["23:59:59.5", "", "00:00:01"], "", None, False, "")
    np.testing.assert_equal(times.seconds, [86_399.5, np.nan, 86_401])
