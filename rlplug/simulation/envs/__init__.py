"""One copy of an environment, in each of its forms."""
