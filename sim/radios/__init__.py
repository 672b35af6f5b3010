"""Radios that stand where the `uhd` and `SoapySDR` modules stand."""
