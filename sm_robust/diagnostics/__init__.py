"""What a fit says of its rows: outliers, influence, modified residuals and lost levels."""
