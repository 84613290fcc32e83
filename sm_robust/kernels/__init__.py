"""Compiled loops: products, small systems, order statistics, threads and random numbers."""

from sm_robust.kernels.compiled import batches

__all__ = ["batches"]
