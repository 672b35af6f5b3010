"""Tells apart the causes for which UHD says only "No devices found"."""

import os
from pathlib import Path

# Without -i, Debian 13's downloader fills a folder in which its library does not look.
# Without --refetch it trusts its inventory, even if an image is gone.
IMAGES_ADVICE = (
    "On Debian or Raspberry Pi OS, run: "
    "sudo uhd_images_downloader -t b2xx -i /usr/share/uhd/images --refetch"
)
_ETTUS = "2500"
_B206MINI = (_ETTUS, "0023")
_NI_B200S = {("3923", "7813"), ("3923", "7814")}


def why_no_radio(root: Path = Path("/")) -> str:
    """Look at the USB devices under `root`, and say why UHD finds no USRP and what to do."""
    for device in sorted(root.glob("sys/bus/usb/devices/*")):
        vendor, product, bus, number = (
            _attribute(device / name) for name in ("idVendor", "idProduct", "busnum", "devnum")
        )
        if not (bus and number and (vendor == _ETTUS or (vendor, product) in _NI_B200S)):
            continue
        if not os.access(root / f"dev/bus/usb/{int(bus):03d}/{int(number):03d}", os.W_OK):
            return "this user may not open it. Install the udev rule and join the plugdev group."
        if any(device.glob("*:*/driver")):
            return (
                "another program has it. Try: sudo systemctl stop radiosurvey-record "
                "(on the beacon's Pi, radiosurvey-beacon)"
            )
        if (vendor, product) == _B206MINI:
            return (
                "a B206mini needs UHD 4.9 or later with its images (Debian 12 has 4.3, and "
                "Debian 13 has 4.8), or device_args names another radio."
            )
        return f"UHD has no firmware for it, or device_args names another. {IMAGES_ADVICE}"
    return "no USRP is on USB. Check its cable and its power."


def _attribute(path: Path) -> str:
    """Empty if absent: a USRP leaves the bus for a moment when it is given its firmware."""
    try:
        return path.read_text().strip()
    except OSError:
        return ""
