"""The receiving antenna's pattern on its airframe, from turns on the spot."""
