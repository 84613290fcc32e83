"""Timings and simulations. Each writes the table that the docs show."""
