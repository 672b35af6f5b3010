"""Processes many captures, and joins the sorties among them."""
