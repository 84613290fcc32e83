"""What a fit says of its rows: outliers, influence, modified residuals and lost levels."""

from sm_robust.diagnostics.influence import Influence
from sm_robust.storage import stand_in

__all__ = ["Influence"]

stand_in("sm_robust.inference.influence.Influence", successor=Influence)
stand_in("sm_robust.inference.sandwich.Sandwich")
