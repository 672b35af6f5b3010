"""Plots, reports, and the files that they go into."""
