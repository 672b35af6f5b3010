"""Checking, flying and watching a sortie, and the recorder service."""
