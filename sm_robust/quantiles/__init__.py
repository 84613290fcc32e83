"""Quantile regression with statsmodels' interface, for one quantile or many."""
