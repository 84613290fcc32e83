"""Rows that are not in this process's memory."""

from abc import ABC, abstractmethod
from typing import Any


class Elsewhere(ABC):
    """Stands in for a design's columns, or for its residuals, in a descent.

    A descent reads rows only through these sums, so whatever can supply them can be fitted.
    """

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def residuals(self, beta: Any) -> Any: ...

    @abstractmethod
    def rho_sums(self, loss: Any, scale: float) -> tuple[float, float]: ...

    @abstractmethod
    def rho_totals(self, loss: Any, betas: Any, scale: float) -> Any:
        """The sum of rho for each of several fits, in one pass."""

    @abstractmethod
    def normal_equations(self, loss: Any, scale: float, damping: float) -> tuple[Any, ...]: ...

    @abstractmethod
    def median_size(self) -> float: ...

    @abstractmethod
    def beyond(self, size: float) -> tuple[int, float]: ...
