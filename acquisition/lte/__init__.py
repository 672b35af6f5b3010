"""The measure `lte` in the field."""
