"""The standard form in which every estimator works."""
