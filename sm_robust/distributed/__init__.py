"""Fits to a Dask frame: a search on a sample, and then sums over the partitions."""
