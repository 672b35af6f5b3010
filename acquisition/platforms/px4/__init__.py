"""The PX4 autopilot."""
