"""Finds the generators that an environment draws from, and seeds them."""
