"""The ArduPilot autopilot, as Copter."""
