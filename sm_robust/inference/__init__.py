"""What follows from a fit: covariances, tests and diagnostics."""
