"""What is on the air: the signals that reach a simulated radio's antenna."""
