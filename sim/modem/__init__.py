"""A simulated cellular modem."""
