"""Data as users hold them, turned into finite floats or into an error that names the cause."""
