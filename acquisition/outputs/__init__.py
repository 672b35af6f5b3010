"""What commands write: replaced whole or not at all, and never at the cost of other files."""
