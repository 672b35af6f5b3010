"""The figures, tables and report of `propagation`."""
