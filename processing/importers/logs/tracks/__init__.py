"""Tracks from autopilots, GNSS loggers and tables, to place timed readings."""
