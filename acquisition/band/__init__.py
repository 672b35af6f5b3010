"""The settings of the measure `band`, and how a radio is tuned to cover its channels."""
