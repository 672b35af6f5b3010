"""A simulated PX4 quadcopter, and the true track of a real autopilot's simulator."""
