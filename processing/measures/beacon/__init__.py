"""The power of our OFDM beacon in each block of samples."""
