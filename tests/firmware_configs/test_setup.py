"""The Pi set-up, run for real in a scratch root with the system's own tools replaced."""

import fnmatch
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from radiosurvey.acquisition.platforms.mavlink.parameters import CONFIGS
from radiosurvey.acquisition.receivers.soapy.models import MODELS
from radiosurvey.acquisition.receivers.usrp import usb

IMAGES = ["usrp_b200_fw.hex", "usrp_b205mini_fpga.bin", "usrp_b200mini_fpga.bin"]
IMAGES += ["usrp_b200_fpga.bin", "usrp_b210_fpga.bin"]
FAKES = {
    "id": '[ "$1" = -u ] && echo 0 || [ -e "$ROOT/user" ]',
    "useradd": '[ ! -e "$ROOT/user" ] && touch "$ROOT/user"',
    "runuser": '[ -e "$ROOT/user" ] && shift 3 && exec "$@"',
    "dpkg": "echo arm64",
    "python3": """[ "$2" = -c ] && echo 1.24.2 && exit
mkdir -p "$4/bin" && cd "$ROOT/../bin" && cp pip python radiosurvey "$4/bin"
""",
    # The system's real libuhd, told that it is installed in the scratch root.
    "python": '[ -z "$REAL_UHD" ] || UHD_PKG_PATH="$ROOT/usr" exec /usr/bin/python3 "$@"',
    "radiosurvey": 'mkdir -p "${2%/*}"; echo new > "$2"',
    # As Debian 13's: a default folder with the version in it, an inventory that is trusted, and
    # success although an archive had the wrong checksum.
    "uhd_images_downloader": f"""folder=$ROOT/usr/share/uhd/4.8.0/images
while [ $# != 0 ]; do
    case $1 in -i) folder=$2 ;; --refetch) refetch=1 ;; esac
    shift
done
[ -z "$OFFLINE" ] || exit 1
[ -z "$refetch" ] && [ -e "$folder/inventory.json" ] && exit
mkdir -p "$folder" && cd "$folder" && touch inventory.json {" ".join(IMAGES)}
[ -z "$CORRUPT" ] || rm "$CORRUPT"
""",
    **dict.fromkeys(["apt-get", "chown", "pip", "udevadm", "systemctl", "usermod"], ":"),
}
needs_uhd = pytest.mark.skipif(
    not (os.environ.get("CI") or Path("/usr/lib/python3/dist-packages/uhd").exists()),
    reason="no python3-uhd",
)


class Pi:
    def __init__(self, folder):
        self.root = folder / "root"
        self.config = self.root / "boot/firmware/config.txt"
        self.cmdline = self.config.with_name("cmdline.txt")
        self.environment = {"ROOT": str(self.root), "PATH": f"{folder}/bin:{os.defpath}"}
        for path in (folder / "bin", self.config.parent, self.root / "usr/bin"):
            path.mkdir(parents=True)
        self.config.write_text("[cm4]\notg_mode=1")
        self.cmdline.write_text("console=serial0,115200 console=tty1 rootwait\n")
        for name, body in FAKES.items():
            (folder / "bin" / name).write_text(f"#!/bin/sh\n{body}\n")
            (folder / "bin" / name).chmod(0o755)
        (folder / "bin/python3").rename(self.root / "usr/bin/python3")

    def set_up(self, role, *options, status=0, **environment):
        result = subprocess.run(
            ["bash", CONFIGS / f"pi/setup-{role}.sh", *options],
            env=self.environment | environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            umask=0o077,
        )
        assert result.returncode == status, result.stdout
        return result.stdout

    def files(self):
        paths = [path for path in self.root.rglob("*") if path.is_file()]
        return {str(path.relative_to(self.root)): path.read_text() for path in paths}


@pytest.fixture
def pi(tmp_path):
    return Pi(tmp_path)


@pytest.mark.parametrize("role", ["drone", "beacon", "walk"])
def test_a_dry_run_changes_nothing(pi, role):
    before = pi.files()
    assert "+ uhd_images_downloader -t b2xx" in pi.set_up(role, "--dry-run")
    assert pi.files() == before


def test_the_drone_is_set_up_and_a_second_run_changes_nothing(pi):
    output, first = pi.set_up("drone"), pi.files()
    assert "numpy==1.24.2" in output and "systemctl enable radiosurvey-record" in output
    assert "\n[all]\nenable_uart=1\n" in pi.config.read_text()
    assert pi.cmdline.read_text() == "console=tty1 rootwait\n"
    (pi.root / "etc/radiosurvey/survey.toml").write_text("mine")
    pi.set_up("drone")
    assert pi.files() == {**first, "etc/radiosurvey/survey.toml": "mine"}


def test_a_walks_pi_gets_gpsd_and_starts_only_its_own_recorder(pi):
    output, first = pi.set_up("walk"), pi.files()
    assert "--no-install-recommends gpsd" in output and "survey.toml --walk" in output
    assert "systemctl enable radiosurvey-walk" in output and "systemctl disable" not in output
    assert "etc/systemd/system/gpsd.service.d/radiosurvey.conf" in first
    pi.set_up("walk")
    assert pi.files() == first
    assert "systemctl disable radiosurvey-walk" in pi.set_up("drone")
    assert "systemctl disable radiosurvey-record" in pi.set_up("walk")


def test_setting_up_the_beacon_starts_nothing(pi):
    output, files = pi.set_up("beacon"), pi.files()
    assert "etc/systemd/system/radiosurvey-beacon.service" in files
    assert not re.search(r"^\+ systemctl (enable|start)", output, re.MULTILINE)
    pi.set_up("beacon")
    assert pi.files() == files


def test_neither_gnu_radio_nor_a_compiler_is_wanted(pi):
    output = pi.set_up("beacon")
    (apt,) = re.findall(r"apt-get install .*", output)
    (pip,) = re.findall(r"pip install .*", output)
    assert "--no-install-recommends" in apt and "--only-binary :all:" in pip


def test_the_drone_gets_every_packaged_radio_and_no_module_that_searches_the_network(pi):
    (apt,) = re.findall(r"apt-get install .*soapysdr.*", pi.set_up("drone"))
    packaged = {model.package for model in MODELS.values()} - {"SoapyPlutoSDR"}
    assert set(apt.split()[2:]) == {
        "--yes",
        "--no-install-recommends",
        "python3-soapysdr",
        *packaged,
    }
    files = pi.files()
    assert "blacklist dvb_usb_rtl28xxu" in files["etc/modprobe.d/radiosurvey-rtlsdr.conf"]
    assert '"0bda"' in files["etc/udev/rules.d/60-radiosurvey-soapy.rules"]


def test_a_wheel_replaces_an_installed_one_of_the_same_version(pi, tmp_path):
    wheel = tmp_path / "radiosurvey-0.1.0-py3-none-any.whl"
    wheel.touch()
    assert f"--force-reinstall --no-deps {wheel}" in pi.set_up("beacon", wheel)


def test_the_service_can_read_its_files_and_shares_its_flights(pi):
    pi.set_up("drone")  # Under a umask that would hide them.
    for name in ("usr/share/uhd/images", "opt/radiosurvey", "etc/radiosurvey/survey.toml"):
        assert (pi.root / name).stat().st_mode & 0o004
    assert (pi.root / "var/lib/radiosurvey/flights").stat().st_mode & 0o070 == 0o070


@pytest.mark.parametrize(
    ("config", "added"),
    [
        ("enable_uart=1\n", False),
        ("[cm4]\notg_mode=1\n[all]\r\nenable_uart=1\r\n", False),
        ("#enable_uart=1\n", True),
        ("[cm4]\nenable_uart=1\n", True),
        ("enable_uart=1\nenable_uart=0\n", True),
    ],
)
def test_a_boot_setting_counts_only_where_it_takes_effect(pi, config, added):
    pi.config.write_text(config)
    assert ("+ add enable_uart=1" in pi.set_up("drone")) == added


def test_every_console_leaves_the_autopilots_port(pi):
    pi.cmdline.write_text("console=ttyAMA0,115200n8 console=ttyAMA10,9600 ro console=serial0\n")
    pi.set_up("drone")
    assert pi.cmdline.read_text().split() == ["console=ttyAMA10,9600", "ro"]


@needs_uhd
def test_the_library_finds_the_images_and_a_second_run_restores_one(pi):
    pi.set_up("beacon", REAL_UHD="1")
    (pi.root / "usr/share/uhd/images" / IMAGES[0]).unlink()
    pi.set_up("beacon", REAL_UHD="1")


@needs_uhd
@pytest.mark.parametrize("image", IMAGES[:2])
def test_an_image_that_the_library_cannot_find_stops_the_set_up(pi, tmp_path, image):
    for name in IMAGES:  # The service would not have this variable.
        (tmp_path / name).touch()
    output = pi.set_up("drone", status=1, REAL_UHD="1", CORRUPT=image, UHD_IMAGES_DIR=str(tmp_path))
    assert f"UHD cannot read {image}" in output and "no radio would open" in output
    assert "systemctl enable" not in output


def test_a_failed_download_stops_the_set_up(pi):
    assert "Check the network" in pi.set_up("drone", status=1, OFFLINE="1")


def plug_in(root, vendor, product):
    device = root / "sys/bus/usb/devices/2-1"
    device.mkdir(parents=True)
    (root / "dev/bus/usb/002/005").mkdir(parents=True)
    for name, text in {"idVendor": vendor, "idProduct": product, "busnum": 2, "devnum": 5}.items():
        (device / name).write_text(f"{text}\n")
    return device


@pytest.mark.parametrize("ids", [("2500", "0022"), ("3923", "7813")])
def test_the_advice_is_the_command_that_the_set_up_runs(pi, ids):
    command = re.findall(r"\+ (uhd_images_downloader .*)", pi.set_up("beacon", "--dry-run"))[0]
    plug_in(pi.root, *ids)
    assert usb.why_no_radio(pi.root).endswith(f"sudo {command.replace(str(pi.root), '')}")


def test_a_radio_too_new_for_debian_is_named(tmp_path):
    plug_in(tmp_path, "2500", "0023")
    assert "B206mini needs UHD 4.9" in usb.why_no_radio(tmp_path)


def test_a_radio_that_is_leaving_the_bus_counts_as_absent(tmp_path):
    (plug_in(tmp_path, "2500", "0022") / "devnum").unlink()
    assert "no USRP is on USB" in usb.why_no_radio(tmp_path)


def test_the_udev_rule_covers_the_b200_family():
    rule = (CONFIGS / "udev/60-radiosurvey-usrp.rules").read_text()
    (pattern,) = re.findall(r'"2500", ATTR\{idProduct\}=="(.*?)"', rule)
    assert all(fnmatch.fnmatch(product, pattern) for product in ("0020", "0021", "0022", "0023"))


@pytest.mark.skipif(
    not (os.environ.get("CI") or shutil.which("systemd-analyze")), reason="no systemd"
)
@pytest.mark.parametrize("role", ["record", "beacon", "walk"])
def test_systemd_accepts_the_unit(tmp_path, role):
    text = (CONFIGS / f"systemd/radiosurvey-{role}.service").read_text()
    unit = tmp_path / f"{role}.service"
    unit.write_text(text.replace("/opt/radiosurvey/bin/radiosurvey", "/bin/true"))
    result = subprocess.run(["systemd-analyze", "verify", unit], capture_output=True, text=True)
    assert result.returncode == 0 and unit.name not in result.stderr
    assert "WatchdogSec=" in text and "StartLimitIntervalSec=0" in text
