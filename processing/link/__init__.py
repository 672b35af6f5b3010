"""Where each row lies from the transmitter, and its path loss."""
