"""What listens: each receiver with its settings, header, check and recorder."""
