"""The measurement set, its flags, and the tables that it converts to."""
