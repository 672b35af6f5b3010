"""What all software-defined radios share: blocks of samples on a schedule."""
