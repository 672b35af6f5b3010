"""What all MAVLink autopilots share: the link and the clock."""
