"""What agents and environments are written against."""
