"""What carries the receiver: a source of positions, which may also take orders."""
