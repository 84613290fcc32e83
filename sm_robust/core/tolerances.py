"""Tolerances that several packages share. They apply to standardised values."""

TINY = 1e-300  # Keeps a divisor from zero, and changes no other.
TIED, TIED_DIGITS = 1e-9, 9  # Values this close are equal, so that rounding does not choose.
SAME_MINIMUM = 1e-10  # The same for objectives that a finite algorithm has minimised.
ALIASED = 1e-9  # A column or row depends on others if they leave less than this share of it.
