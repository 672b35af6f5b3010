"""Gives readings their positions and lines, and corrects their lag."""
