"""What a log's rows mean: their metric, technology, cell, service and position."""

import numpy as np
import pandas as pd
import pytest

import radiosurvey
from radiosurvey.acquisition.core.errors import InputError
from radiosurvey.processing.sets.flags import Flag

LEVELS = np.rint(-85 + 8 * np.sin(np.arange(60) / 6) + np.random.default_rng(0).normal(0, 1, 60))
SLOW_FIXES = {"lat": 46.2 + np.arange(60) // 2 * 1e-4, "lon": 7.9 + np.arange(60) // 6 * 1e-4}


@pytest.fixture
def walk(tmp_path):
    """Import a winding walk of 60 rows, with some more columns."""

    def walk(columns, **options):
        n = np.arange(60)
        table = {
            "time": 1.7e9 + 2 * n,
            "lat": 46.2 + 6e-4 * np.sin(n / 8),
            "lon": 7.9 + 5e-5 * n,
            **columns,
        }
        table = {
            name: np.resize(column, 60) for name, column in table.items() if column is not None
        }
        rows = (",".join(map(str, row)) for row in [table, *zip(*table.values(), strict=True)])
        (tmp_path / "walk.csv").write_text("\n".join(rows) + "\n")
        return radiosurvey.import_log(tmp_path / "walk.csv", **options)

    return walk


def with_rows(rows, entry, column=LEVELS):
    column = np.resize(np.array(column, object), 60)
    column[rows] = entry
    return column


@pytest.mark.parametrize(
    ("heading", "metric", "unit"),
    [
        *((name, "rsrp", "dBm") for name in ("nr_ssRsrp", "SS-RSRP", "5G RSRP (dBm)", "avgrsrp")),
        *((name, "rsrp", "dBm") for name in ("Serving Cell RSRP", "LTE_PCell_RSRP_dBm")),
        *((name, "rssi", "dBm") for name in ("GW RSSI", "rxRssiDbm", "rx_metadata.0.rssi")),
        ("WiFi Signal Strength", None, "dBm"),
        ("rsrp_delta", None, "dB"),
        ("RSSI (dBFS)", None, "dBFS"),
        ("RSSI (dBW)", None, "dBW"),
        ("Level [dB\u00b5V/m]", None, "dBuV/m"),
        ("Power (dBm/Hz)", None, "dBm/Hz"),
        ("packet_rssi", "rssi", "dBm"),
        ("packet loss", None, "dB"),
    ],
)
def test_a_heading_chooses_metric_and_unit(walk, heading, metric, unit):
    log = walk({heading: LEVELS}, value=heading)
    assert (log.info.metric, log.unit) == (metric, unit) and log.value_db.tolist() == list(LEVELS)


def test_the_best_level_is_taken_with_its_own_cell(walk):
    log = walk(
        {
            "sinr": 8,
            "rssi": -50,
            "neighbor_rsrp": -99,
            "SCell1 RSRP": -95,
            "serving_rsrp": LEVELS,
            "pci": 7,
        }
    )
    assert log.value_db.tolist() == list(LEVELS) and set(log.rows["cell"]) == {b"cell-7"}
    both = {"rsrp": LEVELS, "pci": 7, "nr_ssRsrp": LEVELS - 9, "nr_pci": 8}
    for value, cell in (("rsrp", b"cell-7"), ("nr_ssRsrp", b"cell-8")):
        assert set(walk(both, value=value).rows["cell"]) == {cell}
    assert "cell" not in walk(both | {"nr_pci": None}, value="nr_ssRsrp").rows


@pytest.mark.parametrize("heading", ["Pathloss (LTE pcell)", "path_loss_dBFS", "Path Loss [dBm]"])
def test_a_path_loss_becomes_a_gain_in_db(walk, heading):
    log = walk({heading: with_rows([3], 0, -LEVELS)})
    assert (log.info.metric, log.unit) == ("path gain", "dB")
    assert log.value_db.tolist() == np.delete(LEVELS, 3).tolist()
    with pytest.raises(InputError, match="is in dB"):
        walk({heading: -LEVELS}, unit="dBFS")


@pytest.mark.parametrize(
    ("heading", "written", "gain_db"),
    [
        ("Basic transmission loss", -LEVELS, LEVELS),
        ("coupling_loss_db", -LEVELS, LEVELS),
        ("path loss", LEVELS, LEVELS),
        ("excess path loss", -LEVELS - 82, LEVELS + 82),
        ("Rain attenuation", -LEVELS - 88, LEVELS + 88),
        ("path_gain_db", LEVELS + 90, LEVELS + 90),
    ],
)
def test_the_heading_gives_a_loss_its_sign_and_no_reading_is_lost(walk, heading, written, gain_db):
    log = walk({heading: written}, value=heading)
    assert log.info.metric == "path gain" and log.value_db.tolist() == gain_db.tolist()


@pytest.mark.parametrize("mark", [-1, -99, -200, 999])
def test_a_placeholder_among_losses(walk, mark):
    log = walk({"pathloss": with_rows([3], mark, -LEVELS)})
    assert log.value_db.tolist() == np.delete(LEVELS, 3).tolist()


def test_every_output_of_a_path_loss_says_its_sign(walk, cli, tmp_path):
    log = walk({"pathloss": -LEVELS}, output=(path := tmp_path / "a.h5"))
    assert f"{-LEVELS.max():.1f} to {-LEVELS.min():.1f} dB" in cli("inspect", path)
    assert "negated path loss" in log.to_xarray().value_db.long_name
    radiosurvey.export(log, tmp_path / "a.csv")
    assert pd.read_csv(tmp_path / "a.csv").path_loss_db.tolist() == list(-LEVELS)
    assert radiosurvey.import_log(tmp_path / "a.csv").value_db.tolist() == list(LEVELS)

    cli("map", path, "-o", tmp_path, "--threshold", 85, error="pass --threshold -85")
    (radio_map,) = radiosurvey.make_maps(log, threshold=-85)
    table = radio_map.to_dataframe()
    assert table.path_loss_db.median() == pytest.approx(85, abs=4)
    assert ((table["probability_above_-85"] > 0.5) == (table.path_loss_db < 85)).all()
    assert "negated path loss" in radio_map.measurements.info.title


def test_the_rsrp_of_nb_iot_and_lte_m(walk):
    for labels, kept in (
        (["NB-IoT", "GSM"], [True, False]),
        (["eMTC", "GSM"], [True, False]),
        (["LTE Cat-NB1", "CAT-M1"], [False, True]),
    ):
        assert walk({"rsrp": LEVELS, "rat": labels}).kept.tolist() == kept * 30
    log = walk({"signal": LEVELS, "rat": ["NBIoT", "LTE"]}, technology="nbiot")
    assert log.kept.tolist() == [True, False] * 30 and log.info.metric == "rsrp"


@pytest.mark.parametrize(
    ("heading", "technology", "mark"),
    [("Level", "4G", -24), ("Level", "3G", -24), ("rssi", None, -24), ("power", None, -40)],
)
def test_placeholders(walk, heading, technology, mark):
    log = walk({heading: with_rows([4, 5, 30], mark), "NetworkTech": technology})
    assert np.flatnonzero(log.flagged(Flag.NO_VALUE)).tolist() == [4, 5, 30]
    if mark == -24:
        with pytest.raises(InputError, match=r"60 rows with a placeholder .*\(-24\)"):
            walk({heading: mark, "NetworkTech": technology})
    else:
        assert radiosurvey.inspect(walk({heading: mark})).word == "bad"


def test_strong_readings_and_deep_shadows_are_no_placeholders(walk):
    assert walk({"rssi": np.rint(np.linspace(-24, -80, 30))}).kept.all()
    assert walk({"rssi": LEVELS - 45 * (np.arange(60) // 10 == 2)}).kept.all()


@pytest.mark.parametrize(
    "said",
    [
        {"Operatorname": ("Net", "NO_COVERAGE"), "NetworkTech": ("4G", "--"), "Level": (0, -200)},
        {"network_type": ("LTE", "No service"), "rsrp": (0, "")},
        {"rat": ("LTE", "UNKNOWN"), "rsrp": (0, 2147483647)},
        {"rsrp": (0, "no signal")},
        {"rssi": (0, -150)},
    ],
)
def test_rows_without_service_are_upper_limits(walk, said):
    rows = list(range(20, 30))
    log = walk({name: with_rows(rows, off, on or LEVELS) for name, (on, off) in said.items()})
    assert np.flatnonzero(log.below_limit).tolist() == rows and log.kept.sum() == 50
    assert np.isnan(log.rows["value_db"][rows]).all()
    assert (log.rows["limit_db"][rows] >= log.value_db.min()).all()
    assert (log.rows["limit_db"][rows] < log.value_db.min() + 3).all()


def test_wifi_and_cells_are_kept_apart(walk):
    wigle = {
        "time": None,
        "MAC": ["02:00", "02:01", "26201_1_7", "aa:bb"],
        "SSID": ["Home-5G", "LTE box", "Net", ""],
        "FirstSeen": 1.7e9 + np.arange(60),
        "RSSI": LEVELS,
        "AccuracyMeters": 5,
        "Type": ["\uff37\uff29\uff26\uff29", "WIFI", "LTE", "BLE"],
    }
    log = walk(wigle)
    assert set(log.rows["cell"][log.kept]) == {b"cell-02:00", b"cell-02:01"}
    assert log.rows["time_s"][-1] == 59 and (log.rows["accuracy_m"] == 5).all()
    assert walk(wigle, technology="bluetooth").value_db.tolist() == list(LEVELS[3::4])


@pytest.mark.parametrize("heading", ["rat", "Cell Type", "System"])
def test_lte_and_nr_cells_with_one_pci_stay_two_and_do_not_compete(walk, heading):
    is_nr = np.arange(60) >= 30
    log = walk({"rsrp": LEVELS + 20 * is_nr, "pci": 7, heading: np.where(is_nr, "NR", "LTE")})
    (best,) = radiosurvey.make_maps(log, estimator="knn")
    assert best.cells == ["lte-7"] and np.nanmax(best.value_db) <= LEVELS.max()
    assert [cell.measurements.info.cell for cell in best.cell_maps] == ["lte-7", "nr-7"]


def test_a_phone_that_shows_5g_names_its_lte_anchor(walk):
    log = walk({"rsrp": LEVELS, "RAWCELLID": [11, 12], "NetworkMode": ["LTE", "5G"]})
    assert set(log.rows["cell"]) == {b"cell-11", b"cell-12"}
    log = walk({"rsrp": LEVELS, "RAWCELLID": [11, 2**33], "NetworkMode": ["LTE", "5G"]})
    assert set(log.rows["cell"]) == {b"lte-11", b"nr-8589934592"}


def test_a_stray_position_is_flagged_and_named(walk, cli, tmp_path):
    clean = walk({"rssi": LEVELS})
    walk({"rssi": LEVELS, "lon": with_rows([0], -7.9, clean.rows["longitude_deg"])})
    output = cli("import", tmp_path / "walk.csv", "-o", tmp_path / "a.h5")
    assert "Line 2: 46.2, -7.9 cannot" in output and "Extent: 224 m by 133 m" in output
    log = radiosurvey.load(tmp_path / "a.h5")
    assert np.flatnonzero(log.flagged(Flag.UNREACHABLE)).tolist() == [0] and log.kept.sum() == 59
    assert (radiosurvey.inspect(clean).word, radiosurvey.inspect(log).word) == ("good", "usable")


def test_two_sites_stay_and_are_reported(walk):
    log = walk({"rssi": LEVELS, "lat": np.repeat([46.2, 46.5], 30)})
    (extent,) = (item for item in radiosurvey.inspect(log).findings if item.name == "extent")
    assert log.kept.all() and extent.status == "warn" and "33 km apart" in extent.detail


@pytest.mark.parametrize("moving", ["rx", "sender"])
def test_a_meshtastic_range_test(tmp_path, moving):
    """The firmware writes each RSSI after the end of its packet's line."""
    text = "time,from,sender name,sender lat,sender long,rx lat,rx long,rx elevation,rx snr,"
    text += "distance,hop limit,payload,rx rssi\n"
    for n in range(9):
        ends = "46.2,7.9", f"{46.2 + n / 1e3},7.9"
        places = ",".join(ends if moving == "rx" else ends[::-1])
        text += f'10:0{n}:00,1234,base,{places},500,6.0,100,0,"seq {n}"\n{-80 - n},'
    (tmp_path / "rangetest.csv").write_text(text)
    log = radiosurvey.import_log(tmp_path / "rangetest.csv")
    assert log.value_db.tolist() == [-80 - n for n in range(9)] and log.unit == "dBm"
    assert np.diff(log.xy[:, 1]) == pytest.approx(111.15, abs=0.1)


def test_a_ttn_mapper_export_has_a_cell_for_each_gateway(walk):
    log = walk({" nodeaddr": "n1", " gwaddr": ["B827", "C0EE"], " snr": 7.5, " rssi": LEVELS})
    assert log.value_db.tolist() == list(LEVELS) and set(log.rows["cell"]) == {b"B827", b"C0EE"}


def test_half_a_position_is_refused(walk):
    with pytest.raises(InputError, match="--x cannot be used"):
        walk({"rssi": LEVELS, "a": 1}, x="a")


@pytest.mark.parametrize(
    ("columns", "several"),
    [
        ({"rsrp": LEVELS, "pci": [1, 2, 1, 3]}, False),  # A handover on every row.
        ({"rsrp": LEVELS, "pci": [1, 2], **SLOW_FIXES}, False),
        ({"rsrp": LEVELS - np.resize([0, 12, 20], 60), "pci": [1, 2, 3]}, True),  # A scanner.
        ({"rsrp": LEVELS, "pci": [1, 2], "time": np.arange(60) // 2, **SLOW_FIXES}, True),
        ({"rssi": LEVELS, "bssid": np.repeat(["a", "b"], 30)}, True),
    ],
)
def test_only_serving_cells_share_a_map(walk, columns, several):
    (drawn,) = radiosurvey.make_maps(walk(columns), estimator="knn")
    assert hasattr(drawn, "cell_maps") == several


def test_the_same_numbers_give_the_same_map_under_any_heading(walk):
    """With dips, and a receiver that repeats its position."""
    columns = {"lat": (46.2 + 6e-4 * np.sin(np.arange(30) / 4)).repeat(2), "lon": SLOW_FIXES["lon"]}
    level_db = LEVELS - 12 * (np.random.default_rng(1).random(60) < 0.2)
    logs = [
        walk({**columns, h: level_db}, value=h) for h in ("ssRsrp", "nr_ssRsrp", "GW RSSI", "P")
    ]
    (first,), *others = map(radiosurvey.make_maps, logs)
    for (other,) in others:
        np.testing.assert_equal([other.value_db, other.std_db], [first.value_db, first.std_db])
    verdicts = [[(f.name, f.status) for f in radiosurvey.inspect(log).findings] for log in logs]
    assert verdicts[1:] == verdicts[:-1] and radiosurvey.inspect(logs[0]).word == "usable"


def test_androids_numbers_name_technologies(walk):
    kinds = np.repeat([13, 20, 10], 20)
    log = walk({"network_type": kinds, "pci": 7, "rsrp": LEVELS})
    named = walk({"network_type": np.repeat(["LTE", "NR", "HSPA"], 20), "pci": 7, "rsrp": LEVELS})
    assert log.kept.tolist() == (kinds != 10).tolist()
    assert len(set(log.rows["cell"][log.kept])) == 2
    assert log.rows["cell"].tolist() == named.rows["cell"].tolist()
