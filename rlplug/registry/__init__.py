"""Which agents and environments exist, and which fit each other."""
