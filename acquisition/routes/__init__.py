"""Where the vehicle should go, and the rule for what it has done."""
