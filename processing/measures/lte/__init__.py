"""The `lte` measure: the cells on an LTE carrier, from a radio's samples."""
