"""The difference between two surveys, and where it exceeds their uncertainty."""
