"""Reads stored sets of every version, and knows every origin."""
