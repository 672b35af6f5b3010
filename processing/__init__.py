"""From a capture, or from other people's data, to a measurement set."""
