"""Finite Markov decision processes and their exact solvers."""
