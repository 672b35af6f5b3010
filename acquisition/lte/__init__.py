"""The measure `lte` in the field: its settings, and the sweep of a band."""
