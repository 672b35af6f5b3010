"""Other people's logs: CSV and xlsx tables, and the tracks that give them positions."""
