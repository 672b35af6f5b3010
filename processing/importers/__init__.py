"""Reads logs and published flights into measurement sets."""
