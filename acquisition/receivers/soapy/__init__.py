"""Radios that stream without a clock of their own, through SoapySDR."""
