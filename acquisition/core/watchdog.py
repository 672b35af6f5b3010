"""Tells systemd that a service is alive. Outside systemd it does nothing."""

import os
import socket
from contextlib import suppress


def notify_alive() -> None:
    """Tell systemd that the service is ready and alive. Call it only while work advances."""
    if address := os.environ.get("NOTIFY_SOCKET"):
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as channel, suppress(OSError):
            channel.setblocking(False)
            abstract = address.startswith("@")
            channel.sendto(b"READY=1\nWATCHDOG=1", "\0" + address[1:] if abstract else address)
