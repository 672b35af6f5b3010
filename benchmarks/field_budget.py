"""Processor and memory use of `record` and `beacon` over the paper's survey, in real time.

Both run through the real bindings against a stub device, so the simulated radio's own work is not
counted, and neither is that of a USB driver. It takes 17 minutes; a number after the radio's name
flies only that many lines. After `make test-uhd` or `make test-soapy`:

    UHD_MODULE_PATH=.venv-uhd/modules .venv-uhd/bin/python -m benchmarks.field_budget
    LD_LIBRARY_PATH=.venv-uhd/rtlsdr .venv-uhd/bin/python -m benchmarks.field_budget rtlsdr

`lte` in place of `rtlsdr` makes that an LTE survey, which hears a live network's recording from
RADIOSURVEY_TEST_DATA. `lte-silent` hears no cell, so its probe keeps searching.
"""

import os
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import psutil

from benchmarks.usage import radiosurvey
from radiosurvey.acquisition.capture.folder import HEADER
from radiosurvey.acquisition.kinds import read_header
from radiosurvey.acquisition.receivers.radio.capture import META, read_capture
from radiosurvey.acquisition.receivers.radio.schedule import GAIN_CHANGE
from radiosurvey.acquisition.survey_file import changed, example_with, survey_text
from radiosurvey.sim.bench import Setup
from radiosurvey.sim.faults import parse_fault
from radiosurvey.sim.runner import simulator
from tests.builders import survey
from tests.signals import documented_frame, noise


def paper_survey(radio="usrp", lines=45, **vehicle):
    stub = {"device_args": "type=b200,serial=STUB"}
    receiver, waveform = {**stub, "block_samples": 100_000}, {}
    if radio == "rtlsdr":  # As `init` writes it.
        receiver = {"device_args": "driver=rtlsdr,serial=STUB", "block_samples": 40_960}
        waveform = {"sample_rate_hz": 2.048e6}
    area = {"lines": lines, "line_length_m": 52.8}
    if radio.startswith("lte"):
        return changed(
            example_with("rtlsdr", "lte"),
            area=area,
            receiver={"device_args": "driver=rtlsdr,serial=STUB"},
            vehicle=vehicle,
        )
    return survey(
        area=area,
        flight={"check_line": True},
        waveform=waveform,
        beacon=stub,
        receiver=receiver,
        vehicle=vehicle,
    )


def main(folder, radio="usrp", lines=45):
    heard = 0.02 * np.tile(documented_frame(), 8).astype(np.complex64)
    heard += noise(np.random.default_rng(0), len(heard), 1e-4)
    if radio == "lte":
        data = Path(os.environ["RADIOSURVEY_TEST_DATA"])
        (folder / "heard").symlink_to(data.resolve() / "lte/fdd-1860-strong.sigmf-data")
    elif radio != "usrp":
        np.rint(heard.view(np.float32) * 512 + 127.5).astype("u1").tofile(folder / "heard")
    else:
        (heard.view(np.float32) * 32767).astype("<i2").tofile(folder / "heard")
    os.environ["STUB_RX_FILE"], os.environ["STUB_PPM"] = str(folder / "heard"), "120"
    planned = partial(paper_survey, radio, int(lines))
    settings, flight = folder / "survey.toml", folder / "flight-001"
    setup = Setup(survey=planned(), faults=[parse_fault("qgc_flight")])
    with simulator(folder / "sim", setup) as hardware:
        settings.write_text(survey_text(planned(url=hardware.vehicle_url(""))))
        programs = {"record": psutil.Popen(radiosurvey("record", settings, "-o", folder))}
        if radio == "usrp":
            programs["beacon"] = psutil.Popen(radiosurvey("beacon", settings))
        history = {name: [] for name in programs}
        while not (flight / META).exists():
            time.sleep(1)
            for name, program in programs.items() if (flight / HEADER).exists() else ():
                family = [program, *program.children()]  # The radio has a process of its own.
                cpu_s = sum(sum(process.cpu_times()[:2]) for process in family)
                memory_mb = sum(process.memory_info().rss for process in family) / 1e6
                history[name].append((time.monotonic(), cpu_s, memory_mb))
        for program in programs.values():
            program.terminate()
            program.wait()
    for name, rows in history.items():
        wall_s, cpu_s, memory_mb = np.array(rows).T
        print(
            f"{name}: {np.ptp(cpu_s) / np.ptp(wall_s):.1%} of a core over {np.ptp(wall_s):.0f} s; "
            f"{memory_mb[60]:.0f} MB after a minute, {memory_mb[-20]:.0f} MB at landing, "
            f"{memory_mb.max():.0f} MB at most"
        )
    lost = ~np.isin(read_capture(flight, read_header(flight)).lost_to, ("", GAIN_CHANGE))
    print(f"{lost.sum()} of {len(lost):,} blocks lost")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), *sys.argv[1:])
