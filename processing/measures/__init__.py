"""What a recording says: each measure turns a capture into a measurement set."""
