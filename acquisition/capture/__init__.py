"""The flight folder, and recording into it."""
