"""The coherent pilot-based power estimator. docs/power.md describes the method."""
