"""From a measurement set to maps, and from maps to files."""
