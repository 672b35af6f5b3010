"""Estimators of the level between readings, in the style of scikit-learn."""
