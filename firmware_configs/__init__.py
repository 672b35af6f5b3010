"""Autopilots' parameter files, Raspberry Pi set-up, systemd units and udev rules."""
