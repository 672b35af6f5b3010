"""Errors, files, the local frame and clocks. Any package may import these."""
