"""For the test files that need PyTorch."""

import importlib
import os

import pytest


def import_or_skip(name):
    """Import a module of the `deep` extra. Only outside CI may it be absent."""
    return importlib.import_module(name) if os.environ.get("CI") else pytest.importorskip(name)
