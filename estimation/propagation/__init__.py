"""Path loss, shadowing and fast fading from readings, each with its interval."""
