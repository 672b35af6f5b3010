"""The cell levels in a modem's replies."""
