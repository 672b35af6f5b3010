"""The parser against replies written here, and the port against a scripted modem on a pty."""

import os
import threading
import tty
from contextlib import contextmanager, suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from radiosurvey.acquisition.core.errors import RadioError
from radiosurvey.acquisition.core.hardware import Hardware
from radiosurvey.acquisition.receivers.modem.port import Identity, ModemPort
from radiosurvey.acquisition.receivers.modem.replies import Cell, parse_neighbours, parse_serving
from radiosurvey.acquisition.receivers.modem.settings import ModemSettings

SCALE = 2, -20
LTE = '"LTE","FDD",242,01,328261F,280,275,1,4,4,BE3,-99,-14,-66,7,4,30,-'
LTE_CELL = Cell("lte-275-280", {"rsrp": -99, "rsrq": -14, "rssi": -66, "sinr": -6})


def reply(*lines):
    return "".join(f"\r\n{line}" for line in lines) + "\r\n\r\nOK\r\n"


@pytest.mark.parametrize(
    ("lines", "cells"),
    [
        ([f'+QENG: "servingcell","NOCONN",{LTE}'], [LTE_CELL]),
        (["RING", f'+QENG:"servingcell","LIMSRV", {LTE}', "+CEREG: 1"], [LTE_CELL]),
        (['+QENG: "servingcell","SEARCH"'], []),
        ([f'+QENG: "servingcell","SEARCH",{LTE}'], []),
        (['+QENG: "servingcell","NOCONN","WCDMA",242,01,1,2,10713,3,1,-80,-5,-,-,-,-,-'], []),
        (
            ['+QENG: "servingcell","CONNECT","NR5G-SA","TDD",1,01,A,87,B,5049,41,2,-99,-13,0,1'],
            [Cell("nr-5049-87", {"rsrp": -99, "rsrq": -13, "sinr": 0})],
        ),
    ],
)
def test_serving_replies(lines, cells):
    assert parse_serving(reply(*lines), SCALE).cells == cells


@pytest.mark.parametrize(
    ("fields", "cells"),
    [
        (
            "920,-96,18,-10,6487,78,10,1",
            [Cell("nr-6487-920", {"rsrp": -96, "sinr": 18, "rsrq": -10})],
        ),
        ("920,-96,18,-10", [Cell("nr-unknown-920", {"rsrp": -96, "sinr": 18})]),
        ("65535,-32768,-32768,-32768,0,0,0,0", []),
        ("0,0,0,0,0,0,0,0", []),
    ],
)
def test_the_nr_leg_of_en_dc(fields, cells):
    text = reply(
        '+QENG: "servingcell","NOCONN"', f"+QENG: {LTE}", f'+QENG: "NR5G-NSA",1,01,{fields}'
    )
    assert parse_serving(text, SCALE).cells == [LTE_CELL, *cells]


def test_neighbours_give_rsrq_first_and_may_have_no_cell():
    text = reply(
        '+QENG: "neighbourcell intra","LTE",275,34,-20,-105,-76,9,-,-,-,-,-',
        '+QENG: "neighbourcell inter","LTE",1350,34,-18,-95,-68,-,-,-,-,-,-,-',
        '+QENG: "neighbourcell inter","LTE",1501,-,-,-,-,-,-,0,10,7',
        '+QENG: "neighbourcell","WCDMA",3062,3,16,2,-,-,-,-',
    )
    assert parse_neighbours(text, SCALE) == [
        Cell("lte-275-34", {"rsrp": -105, "rsrq": -20, "rssi": -76, "sinr": -2}),
        Cell("lte-1350-34", {"rsrp": -95, "rsrq": -18, "rssi": -68}),
    ]


def test_sinr_needs_a_known_scale():
    assert Identity("RM510Q-GL", "").lte_sinr(ModemSettings()) == SCALE
    assert Identity("RM500U-CN", "").lte_sinr(ModemSettings()) is None
    assert Identity("EC25", "").lte_sinr(ModemSettings(lte_sinr_scale=(1, 0))) == (1, 0)
    assert "sinr" not in parse_serving(reply(f'+QENG: "servingcell","NOCONN",{LTE}'), None)[1][0][1]


@st.composite
def answers(draw):
    """A parser, the lines of a reply, and the cell that they describe."""
    ranges = {"rsrp": (-139, -44), "rsrq": (-30, -3), "rssi": (-110, -25), "sinr": (0, 25)}
    missing = st.sampled_from(["-", '"-"', "-32768", ""])
    sent = {key: draw(st.integers(*limits) | missing) for key, limits in ranges.items()}
    levels = {k: 2 * v - 20 if k == "sinr" else v for k, v in sent.items() if isinstance(v, int)}
    channel, pci = draw(st.integers(0, 70_000)), draw(st.integers(0, 503))
    cell = Cell(f"lte-{channel}-{pci}", levels)
    rsrp, rsrq, rssi, sinr = sent.values()
    if draw(st.booleans()):
        line = f'"neighbourcell intra","LTE",{channel},{pci},{rsrq},{rsrp},{rssi},{sinr},37,7,1,6,4'
        return lambda text: parse_neighbours(text, SCALE), f"+QENG: {line}", cell
    line = f'"LTE","FDD",001,01,1E5,{pci},{channel},3,5,5,E1,{rsrp},{rsrq},{rssi},{sinr},9,-,-'
    return (
        lambda text: parse_serving(text, SCALE).cells,
        f'+QENG: "servingcell","NOCONN",{line}',
        cell,
    )


@settings(max_examples=100)
@given(answers(), st.text(max_size=30))
def test_what_was_sent_is_read_and_a_missing_value_stays_missing(answer, noise):
    parse, line, cell = answer
    assert parse(reply(noise, line, noise)) == [cell]


@given(answers())
def test_a_line_cut_anywhere_gives_no_wrong_number(answer):
    parse, line, cell = answer
    for cut in range(len(line)):
        for text in (reply(line[:cut]), f"\r\n{line[:cut]}", reply(line[:cut] + line)):
            for name, levels in parse(text):
                assert name == cell.name and levels.items() <= cell.levels.items()


@given(
    st.lists(st.sampled_from([*LTE.split(","), '"servingcell"', "", "9" * 30, "²"]), max_size=22)
)
def test_shuffled_fields_give_nothing_impossible(fields):
    for start in ('"servingcell","NOCONN","LTE"', '"neighbourcell inter","LTE"', ""):
        text = reply("+QENG: " + ",".join([start, *fields]))
        for cell in (*parse_serving(text, SCALE).cells, *parse_neighbours(text, SCALE)):
            assert -157 < cell.levels.get("rsrp", -90) < -20 and cell.levels.get("rsrq", -9) < 0


@contextmanager
def scripted(answer):
    """A pty whose far end writes answer(command)."""
    ours, theirs = os.openpty()
    tty.setraw(theirs)

    def serve():
        with suppress(OSError):
            while True:
                for command in os.read(ours, 999).decode().split():
                    os.write(ours, answer(command).encode())

    threading.Thread(target=serve, daemon=True).start()
    yield os.ttyname(theirs)
    os.close(theirs)


def test_a_late_reply_is_not_taken_for_the_next():
    owed, asked = [], []

    def answer(command):
        """The first query is answered only when two more commands have come."""
        asked.append(command)
        name = "Quectel\r\nRM510Q-GL\r\nRevision: R1"
        owed.append(reply(name if command == "ATI" else f"+QENG: {len(asked)}"))
        return "" if len(asked) in (2, 3) else "".join(owed.pop(0) for _ in owed.copy())

    with scripted(answer) as path:
        port = ModemPort(Hardware(), ModemSettings(port=path, timeout_s=0.3))
        assert [port.poll().lost_to for _ in range(2)] == ["timeout"] * 2
        assert port.poll().texts == (reply("+QENG: 5"), reply("+QENG: 6"))
        with pytest.raises(RadioError, match="Another program"):
            ModemPort(
                Hardware(),
                ModemSettings(
                    port=path,
                ),
            )
        port.close()
    assert port.identity == Identity("RM510Q-GL", "R1")
    assert {command.partition("=")[0] for command in asked} == {"ATI", "AT+QENG"}


def test_a_wrong_port_is_named(tmp_path):
    with scripted(lambda _: "$GPGGA\r\n") as path, pytest.raises(RadioError, match="AT port"):
        ModemPort(Hardware(), ModemSettings(port=path, timeout_s=0.3))
    with pytest.raises(RadioError, match="No such file"):
        ModemPort(Hardware(), ModemSettings(port=str(tmp_path / "ttyUSB2")))
