"""Standardising, rank, and sums over row blocks."""
