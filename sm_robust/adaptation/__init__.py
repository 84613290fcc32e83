"""The signs that a fit is misled by tied, unequal or far rows, and what the default does then."""
