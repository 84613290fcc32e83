"""The outcome of a test."""

from dataclasses import dataclass


@dataclass(frozen=True)
class TestResult:
    """A null hypothesis, the statistic with its p-value, and its law under that hypothesis."""

    __test__ = False

    null: str
    statistic: float
    pvalue: float
    distribution: str

    def __str__(self) -> str:
        outcome = f"statistic = {self.statistic:.4g} ({self.distribution}), p = {self.pvalue:.3g}"
        return f"H0: {self.null}\n{outcome}"
