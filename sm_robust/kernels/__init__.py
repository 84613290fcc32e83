"""Compiled loops: products, small systems, order statistics, threads and random numbers."""
