"""The channel of each block: its delays, its frequency response and its power delay profile."""
