"""The one test for outliers: q responses on p regressors, against the rows that an estimate trusts.

A regression has one response. A covariance is the regression of its variables on a constant.
"""

from abc import ABC, abstractmethod
from typing import NamedTuple, Protocol

import numpy as np
from scipy.special import betainc, betaincinv

from sm_robust.core.design import ByRow, Column, Design, Rows
from sm_robust.core.distributions import chi2_quantile, sidak, sidak_level, truncation_factor
from sm_robust.core.few_rows import LEAST_DF, has_few_rows, readmitted
from sm_robust.kernels.arrays import Array, Mask

# The clean set loses this share of normal rows, those beyond 3 deviations. Were it to grow to
# the level of the list, a cluster's nearest rows would join it and mask the rest.
TAIL = 0.0027

# Refitting stops after so many turns, or once at most this share of the rows change sides.
MOST_REFITS, SETTLED = 10, 1 / 5000

# A robust estimate spends this many rows on each coefficient before its scale means anything.
ROWS_SPENT = 4

# What each further row is worth to most high-breakdown scales, in degrees of freedom.
STEADINESS = 0.15

# Times the root of n, for each response. With more, the estimate's test would add false alarms
# to the exact one's.
ROOT_DF = 1.8

# Adjusted for n tests, a p-value above this over n is 1 to six digits, and is not worked out.
HOPELESS = 14

# A leverage within this of 1 leaves a row no residual to test.
WHOLE = 1e-9


class Refit(Protocol):
    """Least squares on the `count` rows of a clean set, whose residuals have the products E."""

    @property
    def count(self) -> float: ...

    def sizes(self, rows: Rows) -> tuple[Array, Array | float]:
        """Each row's e' E^-1 e, and its leverage."""


class Subject(ABC):
    """An estimate whose rows are to be tested. `steadiness` is 0 if its own scale says nothing."""

    p: int
    q: int
    steadiness: float

    @abstractmethod
    def squares(self, rows: Rows) -> Array:
        """Each row's squared distance under the estimate."""

    @abstractmethod
    def refit(self, design: Design, kept: Column) -> Refit: ...

    @abstractmethod
    def table(self, rows: Rows) -> Array:
        """The regressors, and then the responses, a line for each."""


class OutlierTest(NamedTuple):
    """A row is an outlier by the exact test against the clean set, or by the estimate's own.

    Both are Beta laws of odds, a row's squared distance over the sum of the others'. The
    estimate's has few degrees of freedom, but no refit can undo it.
    """

    subject: Subject
    n: int
    kept: Column
    refit: Refit
    odds: Column

    @classmethod
    def at(cls, subject: Subject, design: Design, kept: Column) -> "OutlierTest":
        refit = subject.refit(design, kept)
        return cls(subject, design.n, kept, refit, ByRow(_odds, refit, kept, subject.q))

    @property
    def df(self) -> float:
        """For a row outside the clean set. One inside has one less."""
        return self.refit.count - self.subject.p - self.subject.q + 1

    @property
    def own_df(self) -> float:
        subject = self.subject
        spare = self.n - ROWS_SPENT * (subject.p + subject.q - 1)
        return min(subject.steadiness * spare, ROOT_DF * subject.q * self.n**0.5)

    def _limit(self, df: float, tail: float) -> float:
        share = float(betaincinv(df / 2, self.subject.q / 2, tail)) if df > 0 else 0.0
        return 1 / share - 1 if share > WHOLE**10 else np.inf

    def _tail(self, df: Array | float, odds: Array) -> Array:
        tails = betainc(np.maximum(df, LEAST_DF) / 2, self.subject.q / 2, 1 / (1 + odds))
        return np.where(np.greater(df, 0), tails, 1.0)

    def _own_odds(self, rows: Rows) -> Array:
        return self.subject.squares(rows) / max(self.own_df + self.subject.q - 1, WHOLE)

    def excess(self, rows: Rows, tail: float) -> Array:
        """Each row's odds over those that have this chance, by the test that finds them larger."""
        inside, outside, own = (self._limit(df, tail) for df in (self.df - 1, self.df, self.own_df))
        exact = self.odds(rows) / np.where(self.kept(rows), inside, outside)
        return exact if own == np.inf else np.maximum(exact, self._own_odds(rows) / own)

    def pvalues(self, rows: Rows) -> Array:
        """Adjusted for all n tests."""
        pvalues, large = np.ones(rows.n), self.excess(rows, min(HOPELESS / self.n, 1 - TAIL)) > 1
        exact = self._tail(self.df - self.kept(rows)[large], self.odds(rows)[large])
        own = self._tail(self.own_df, self._own_odds(rows)[large])
        pvalues[large] = sidak(np.minimum(exact, own), self.n)
        return pvalues

    def new_pvalues(self, rows: Rows) -> Array:
        """For rows that were not fitted, each by itself."""
        return self._tail(self.df, _odds(rows, self.refit, _none, self.subject.q))

    def distances(self, rows: Rows, alpha: float) -> tuple[Array, float]:
        """Distances from the clean set, and the one beyond which rows are listed."""
        tail = sidak_level(alpha, self.n)
        limit = self._limit(self.df, tail) * (self.refit.count - self.subject.p)
        if not limit < np.inf:
            return np.sqrt(self.subject.squares(rows)), np.inf
        return np.sqrt(self.excess(rows, tail) * limit), float(np.sqrt(limit))


def _none(rows: Rows) -> Mask:
    return np.zeros(rows.n, dtype=bool)


def _odds(rows: Rows, refit: Refit, kept: Column, q: int) -> Array:
    """By deletion for the kept rows, and by prediction for the rest."""
    (squares, leverages), inside = refit.sizes(rows), kept(rows)
    room = np.where(inside, 1 - leverages, 1 + leverages)
    shares = squares / np.where(room > WHOLE, room, np.inf)
    return shares / (truncation_factor(1 - TAIL, q) * np.maximum(1 - shares * inside, WHOLE**2))


def _trusted(rows: Rows, subject: Subject) -> Mask:
    return subject.squares(rows) <= chi2_quantile(1 - TAIL, subject.q)


def _passed(rows: Rows, test: OutlierTest) -> Mask:
    return test.excess(rows, TAIL) <= 1


def _changes(rows: Rows, kept: Column, passed: Column) -> tuple[int, int]:
    return rows.tally(passed(rows) != kept(rows)), rows.tally(passed(rows))


def _joined(rows: Rows, test: OutlierTest, size: float) -> Mask:
    return test.kept(rows) | (test.refit.sizes(rows)[0] <= size)


def outlier_test(subject: Subject, design: Design, rows: Rows) -> OutlierTest:
    """`rows` are those of the design that are in memory: all, if they are few."""
    test, width = OutlierTest.at(subject, design, ByRow(_trusted, subject)), subject.p + subject.q
    for _ in range(MOST_REFITS):
        passed = ByRow(_passed, test)
        changed, count = design.sum(_changes, test.kept, passed)
        if changed <= SETTLED * design.n or count <= max(width, design.n / 2):
            break
        test = OutlierTest.at(subject, design, passed)
    if has_few_rows(design.n, width):
        copies = np.arange(rows.n).repeat(1 if rows.copies is None else rows.copies.astype(np.intp))
        before = test.kept(rows)[copies]
        joined = readmitted(subject.table(rows).take(copies, axis=1), subject.p, before) & ~before
        size = test.refit.sizes(rows)[0][copies[joined]].max(initial=-1.0) * (1 + WHOLE)
        test = OutlierTest.at(subject, design, ByRow(_joined, test, size))
    return test
