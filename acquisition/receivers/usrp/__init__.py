"""Ettus USRPs of the B200 series, through UHD."""
