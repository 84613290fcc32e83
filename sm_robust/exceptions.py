"""The warnings that a fit can give."""

from statsmodels.tools.sm_exceptions import ConvergenceWarning, ModelWarning

__all__ = [
    "AliasedColumnsWarning",
    "CollapseWarning",
    "ConvergenceWarning",
    "ExactFitWarning",
    "FailedGroupsWarning",
    "FarRowsWarning",
    "SeparationWarning",
    "UndeterminedLevelWarning",
]


class AliasedColumnsWarning(ModelWarning):
    """Some columns are linear combinations of earlier ones, and were left out."""


class CollapseWarning(ModelWarning):
    """A covariance has closed in on the commonest value of a tied column."""


class ExactFitWarning(ModelWarning):
    """So many rows lie on one hyperplane that the robust scale is zero."""


class FailedGroupsWarning(ModelWarning):
    """Some groups could not be fitted. `failures` says why."""


class FarRowsWarning(ModelWarning):
    """A few rows far out in one regressor decide a slope, against the other rows."""


class UndeterminedLevelWarning(ModelWarning):
    """No majority of a factor level's rows agrees on its coefficient."""


class SeparationWarning(ModelWarning):
    """Some coefficients of a generalised linear model have no finite estimate."""
