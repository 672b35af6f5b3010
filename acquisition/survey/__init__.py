"""The settings of a survey, as far as all receivers and measures share them."""
