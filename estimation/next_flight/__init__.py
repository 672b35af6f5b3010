"""Chooses the flight that will most improve a map."""
