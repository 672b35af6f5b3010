"""A USRP B205mini that stands where the `uhd` module stands."""
