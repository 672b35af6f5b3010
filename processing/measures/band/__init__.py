"""The measure `band`: the power in named channels, of whatever transmits there."""
