"""Deterministic solvers, each of which goes from one start to one solution."""
