"""Covariance estimates against robustbase, rrcov and MASS."""

from collections.abc import Callable
from operator import itemgetter
from typing import Any

import numpy as np
import pandas as pd

from r_reference import session
from r_reference.report import EQUATION, TOLERANCE, Report
from sm_robust.covariance import CovarianceResults, hybrid
from sm_robust.kernels.arrays import Array
from sm_robust.search.subset_size import subset_size

GROSS = 1e5
MOST_NAMED = 20  # Of more variables, a report shows the worst.

DEFAULT_CALLS = {
    "MCD": "covMcd",
    "hybrid": "covMcd",
    "MVE": "CovMve",
    "S": "CovSest",
    "MM": "CovMMest",
}

OTHER_MINIMUM = "It has other options, or its shorter search ends at another minimum."
REASONS = {
    "hybrid": "R has no hybrid. The MCD is another estimator, and the usual one there.",
    "MVE": "It takes the best of some elemental ellipsoids, and reweights it.",
}


class CovarianceCheck:
    """A result, its standardised data as R gets them, and the report so far."""

    def __init__(self, result: CovarianceResults, peer: str) -> None:
        self.result = result
        self.report = Report(f"{result.method} estimate beside {peer}")
        self.estimate = result.scatter.estimate
        # Reweighting is skipped, though asked for, if it would end on a hyperplane.
        self.reweighted = not np.array_equal(self.estimate.root, self.estimate.raw_root)
        table = result.data.table
        self.centers = np.median(table, axis=0)
        deviations = np.abs(table - self.centers)
        self.spreads = np.array([np.median(d[d > 0]) if d.any() else 1.0 for d in deviations.T])
        x = (table - self.centers) / self.spreads
        # Far values are drawn in for R's sake, but never those that the estimate rests on.
        self.limit = max(GROSS, 2 * np.abs(x[np.asarray(result.support)]).max())
        self.x = np.clip(x, -self.limit, self.limit)
        self.log_units = 2 * np.log(self.spreads).sum()

    def ask(self, function: str, **arguments: Any) -> dict[str, Any]:
        return self.report.heard(session.call(function, x=self.x, **arguments))

    def ellipsoid(self, raw: bool = False) -> dict[str, Any]:
        """Our location and covariance, in the units that R has."""
        result = self.result
        location, covariance = (
            (result.raw_location, result.raw_covariance)
            if raw
            else (result.location, result.covariance)
        )
        scatter = np.asarray(covariance) / self.spreads / self.spreads[:, None]
        return {"center": (np.asarray(location) - self.centers) / self.spreads, "scatter": scatter}

    def rank(self, answer: dict[str, Any], source: str) -> bool:
        """Whether ours is at least as good as the end of R's search. If it is better, say so."""
        ours, theirs = self.result.objective, answer["objective"][0] + self.log_units
        if ours < theirs - TOLERANCE:
            self.report.better = True
            self.report.notes.append(
                f"The search of {source} stopped at the objective {theirs:.8g}."
            )
        elif ours > theirs + TOLERANCE:
            self.report.compare(
                "objective of the search", ours, theirs, source, floor=1.0, tolerance=0.0
            )
        return ours <= theirs + TOLERANCE

    def finish(self, answer: dict[str, Any], source: str, tolerance: float = TOLERANCE) -> Report:
        if self.compared(answer, source, tolerance).ok:
            self._check_outliers(answer["center"], np.atleast_2d(answer["scatter"]))
        self._add_default(answer)
        return self.report

    def compared(self, answer: dict[str, Any], source: str, tolerance: float = TOLERANCE) -> Report:
        result, compare, spreads = self.result, self.report.compare, self.spreads
        scatter = np.atleast_2d(answer["scatter"])
        self.report.by_peer = source != EQUATION
        sizes, names = spreads * np.sqrt(np.diag(scatter)), result.data.names
        location = self.centers + spreads * answer["center"]
        # The floor is the spread, whatever the offset.
        compare(
            "location",
            result.location,
            location,
            source,
            names if len(names) <= MOST_NAMED else None,
            sizes - np.abs(location),
            tolerance,
        )
        covariance = spreads[:, None] * scatter * spreads
        compare(
            "covariance",
            result.covariance,
            covariance,
            source,
            floor=np.outer(sizes, sizes),
            tolerance=tolerance,
        )
        inside = (np.abs(self.x) < self.limit).all(axis=1)
        distances = np.asarray(result.distances)[inside]
        compare(
            "distances",
            distances,
            answer["distances"][inside],
            EQUATION,
            floor=1.0,
            tolerance=tolerance,
        )
        objective = answer["objective"] + self.log_units
        source = source if result.method in ("MCD", "MRCD") else EQUATION
        compare(
            "objective", result.objective, objective, source, floor=len(names) - np.abs(objective)
        )
        self.report.notes += answer.get("note", [])
        return self.report

    def _check_outliers(self, center: Array, scatter: Array) -> None:
        if self.result.method != "hybrid" and self.ask("tied_count")["count"][0]:
            # With ties, every estimate has the hybrid's list.
            start = CovarianceCheck(hybrid(self.result.data.table), "").ellipsoid()
            center, scatter = itemgetter("center", "scatter")(self.ask("hybrid_from", **start))
        theirs = self.ask("covariance_outliers", center=center, scatter=scatter)["pvalues"]
        ours = self.result.pvalues()
        self.report.compare("outlier p-values", ours, theirs, EQUATION, floor=1.0, tolerance=1e-4)

    def _add_default(self, answer: dict[str, Any]) -> None:
        """What the call that a user of R would make gives, and why it differs."""
        result, name = self.result, DEFAULT_CALLS[self.result.method]
        try:
            plain = session.call("default_scatter", x=self.x, name=name)
        except session.RError as error:
            self.report.notes.append(f"The default call of {name} failed: {error}")
            return
        ours = self.ellipsoid()
        sizes = [np.sqrt(np.abs(np.diag(np.atleast_2d(fit["scatter"])))) for fit in (ours, plain)]
        columns = {
            "ours": np.asarray(result.location),
            name: self.centers + self.spreads * plain["center"],
            "our deviation": self.spreads * sizes[0], f"{name} deviation": self.spreads * sizes[1],
        }  # fmt: skip
        gap = np.max(np.abs([ours["center"] - plain["center"], sizes[0] - sizes[1]]) / sizes[0])
        reason = answer.get("note", [REASONS.get(result.method, OTHER_MINIMUM)])[0]
        self.report.show_default(pd.DataFrame(columns, result.data.names), gap, reason)


def _mcd(result: CovarianceResults) -> Report:
    comparison = CovarianceCheck(result, "covMcd")
    n, p = comparison.x.shape
    h, fraction = subset_size(result.options.get("h"), n, p)
    options = {"h": h, "fraction": fraction, "reweight": comparison.reweighted}
    # covMcd cannot invert the covariance of a subset that holds gross values.
    if h >= (n + p + 1) // 2 and comparison.limit == GROSS:
        own = comparison.ask("mcd_search", subsets=20_000 if n <= 200 else 1000, **options)
        comparison.rank(own, "covMcd")
        if (
            np.array_equal(own.get("support", ()), np.asarray(result.support))
            and own["ordinary"][0]
        ):
            return comparison.finish(own, "covMcd")
    comparison.report.notes.append("The table shows R started from our subset.")
    return comparison.finish(
        comparison.ask("mcd_from", support=np.asarray(result.support), **options), EQUATION
    )


def _mve(result: CovarianceResults) -> Report:
    comparison = CovarianceCheck(result, "CovMve and cov.mve")
    n, p = comparison.x.shape
    h = subset_size(result.options.get("h"), n, p)[0]
    every_class = result.options.get("ellipsoids", "all") == "all"
    if p > 1 and h == (n + p + 1) // 2:
        for peer in ("CovMve", "cov.mve") if every_class else ():
            comparison.rank(comparison.ask("mve_search", peer=peer, h=h), peer)
    answer = comparison.ask(
        "mve_from", h=h, smallest=every_class,
        reweight=comparison.reweighted, **comparison.ellipsoid(raw=True),
    )  # fmt: skip
    if every_class:
        # By duality, this is how far the log determinant can be from the least around the subset.
        comparison.report.compare(
            "gap to the smallest", 0.0, answer["gap"], EQUATION, floor=p, tolerance=1e-4
        )
    return comparison.finish(answer, EQUATION)


def _smooth(result: CovarianceResults) -> Report:
    peer = "CovMMest" if result.method == "MM" else "CovSest"
    comparison = CovarianceCheck(result, peer)
    given, (n, p) = result.options, comparison.x.shape
    options = {
        "rocke": given.get("norm") == "rocke", "breakdown": comparison.estimate.breakdown,
        "rejection": given.get("rejection", 0.1), "efficiency": given.get("efficiency"),
        "shape": given.get("of") != "location",
    }  # fmt: skip
    if n > 2 * p + 1 and p > 1 and result.search != "start":
        own = comparison.ask("smooth_search", **options)
        if comparison.rank(own, peer) and not comparison.report.better and own["ordinary"][0]:
            returned = {"center": own["own_center"], "scatter": own["own_scatter"]}
            if own["stops_short"][0]:
                comparison.report.notes.append(f"{peer} stops early, so R took its fit on.")
                return comparison.finish(own, EQUATION)
            return comparison.finish(own | returned, peer)
    comparison.report.notes.append("The table shows R started from our solution.")
    return comparison.finish(
        comparison.ask("smooth_from", **options, **comparison.ellipsoid(raw=True)), EQUATION
    )


def _hybrid(result: CovarianceResults) -> Report:
    comparison = CovarianceCheck(result, "its equations in R")
    comparison.report.notes.append(
        "R has no hybrid. It solved the smooth step's equations from our solution, "
        "and searched for a better start."
    )
    n, p = comparison.x.shape
    if n > 2 * p and comparison.limit == GROSS:
        rivals = comparison.ask("hybrid_rivals", support=np.asarray(result.support))
        comparison.report.compare(
            "better starts that R found", 0, rivals["better"], EQUATION, floor=1.0
        )
    return comparison.finish(comparison.ask("hybrid_from", **comparison.ellipsoid()), EQUATION)


def _exact_fit(result: CovarianceResults) -> Report:
    comparison = CovarianceCheck(result, "its hyperplane in R")
    slopes = np.asarray(result.hyperplane)[:-1]
    constant = np.asarray(result.hyperplane)[-1]
    normal = np.append(slopes * comparison.spreads, constant + slopes @ comparison.centers)
    answer = comparison.ask(
        "flat_rows", normal=normal / np.linalg.norm(normal[:-1]), support=np.asarray(result.support)
    )
    report = comparison.report
    report.compare("rows on the hyperplane", np.sum(result.support), answer["count"], EQUATION)
    report.compare(
        "their least variance", 0.0, answer["variance"], EQUATION, floor=1.0, tolerance=1e-10
    )
    return report


_BY_METHOD: dict[str, Callable[[CovarianceResults], Report]] = {
    "MCD": _mcd, "MVE": _mve, "S": _smooth, "MM": _smooth, "hybrid": _hybrid,
}  # fmt: skip


def check_covariance(result: CovarianceResults) -> Report:
    return (_exact_fit if result.exact_fit else _BY_METHOD[result.method])(result)
