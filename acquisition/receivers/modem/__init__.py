"""Quectel cellular modems, through their AT port."""
