"""What all MAVLink autopilots share: the link, the clock, missions, parameters and checks."""
