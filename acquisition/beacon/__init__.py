"""The OFDM beacon: its settings, its waveform and its transmitter."""
