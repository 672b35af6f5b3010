"""Radio fields with known truth."""
