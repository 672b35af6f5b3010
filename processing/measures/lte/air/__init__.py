"""Finds and measures LTE cells in blocks of samples. docs/lte-measure.md describes the method.

`tracking.read_blocks`, `tracking.CellTracker` and `carriers.find_carriers` are the ways in.
"""
