"""What short spells of random play show of an environment."""
