"""The link: transmit power, cables and antennas."""
