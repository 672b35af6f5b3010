"""The verdict on a set, and the checks that several origins share."""
