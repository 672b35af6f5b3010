"""Trains the networks. Every module in here may import PyTorch."""
