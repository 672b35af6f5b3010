"""The learned estimators.

The estimator classes import PyTorch only when they build or load their network, so that the table
of estimators does not need it.
"""
