"""The MRCD and robust principal components against rrcov."""

import numpy as np
import pandas as pd
from scipy.linalg import subspace_angles

from r_reference import session
from r_reference.checks.covariance import GROSS, CovarianceCheck
from r_reference.report import EQUATION, Report
from sm_robust import PCAResults
from sm_robust.covariance import CovarianceResults
from sm_robust.covariance.mrcd import CONDITION
from sm_robust.covariance.subspace import MANY_ROWS
from sm_robust.scale import qn

MOST_COLUMNS = 2_000  # R forms and inverts the p x p matrix.
SEARCHED_COLUMNS = 500  # Beyond these CovMrcd takes minutes.
LEAST_QN = 0.001  # CovMrcd raises a smaller scale to this.
TESTED = 20  # R refits without each of so many rows.


def check_mrcd(result: CovarianceResults) -> Report:
    if len(result.data.names) > MOST_COLUMNS:
        raise NotImplementedError(f"R can check an MRCD of up to {MOST_COLUMNS:,} variables.")
    comparison, support = CovarianceCheck(result, "CovMrcd"), np.asarray(result.support)
    report, own = comparison.report, comparison.ask("mrcd_from", support=support, rho=result.rho)
    report.compare("rows that a step would move", 0, own["moved"], EQUATION, floor=1.0)
    if result.options["rho"] is None:
        report.compare(
            "condition number's bound", CONDITION, own["condition"].clip(CONDITION), EQUATION
        )
    if not 1 < comparison.x.shape[1] <= SEARCHED_COLUMNS or qn(comparison.x).min() < LEAST_QN:
        report.notes.append("CovMrcd does not take these columns, so R made no search.")
        return comparison.compared(own, EQUATION)
    searched = comparison.ask("mrcd_search", h=support.sum(), rho=result.rho)
    is_same = comparison.rank(searched, "CovMrcd") and not report.better
    theirs = comparison.ask("mrcd_default")["figures"] + [0, 0, comparison.log_units]
    figures = {"ours": [result.rho, support.sum(), result.objective], "CovMrcd": theirs}
    report.beside = pd.DataFrame(figures, ["rho", "h", "objective"])
    report.reason = "Its rho suits its starts, and ours the result. Objectives compare at one rho."
    return (
        comparison.compared(searched, "CovMrcd") if is_same else comparison.compared(own, EQUATION)
    )


def check_pca(result: PCAResults) -> Report:
    report, table, k = (
        Report("Principal components beside PcaHubert"),
        result.data.table,
        result.n_components,
    )
    support, loadings, scales = map(np.asarray, (result.support, result.loadings, result.scales))
    x, origin = table - np.median(table, axis=0), np.median(table, axis=0)
    tested = np.linspace(0, len(x) - 1, TESTED).astype(int)
    answer = report.heard(
        session.call(
            "pca_from", x=x, support=support, k=k, scale=result.options["scale"], tested=tested + 1
        )
    )
    size, names = np.sqrt(answer["eigenvalues"][0]), [f"PC{j + 1}" for j in range(k)]
    signs = np.sign((answer["loadings"] * loadings).sum(axis=0))
    report.compare("scale", scales, answer["scales"], "Qn")
    report.compare(
        "center",
        np.asarray(result.center) - origin,
        answer["center"],
        "prcomp",
        floor=size * scales,
    )
    report.compare("eigenvalue", result.eigenvalues, answer["eigenvalues"], "prcomp", names)
    report.compare("loading", loadings, answer["loadings"] * signs, "prcomp", floor=1.0)
    score, orthogonal = answer["distances"].T
    report.compare("score distance", result.score_distances, score, EQUATION, floor=1.0)
    report.compare(
        "orthogonal distance",
        result.orthogonal_distances,
        orthogonal,
        EQUATION,
        floor=size * (1 + score),
    )
    if not result._tests.noise.any() and support.sum() <= MANY_ROWS * table.shape[1]:
        ours, floors = (
            result.tested_distances()[0].T[tested],
            np.outer(1 + score[tested], [1, size]),
        )
        report.compare(
            "distance from the other rows", ours, answer["tested"], EQUATION, floor=floors
        )
    report.notes.append("ROBPCA has no objective. R takes the rows that were fitted as given.")
    if table.shape[1] > 1:
        scaled = x / scales
        _beside(report, result, scaled.clip(-GROSS * size, GROSS * size), names)
    return report


def _beside(report: Report, result: PCAResults, x: np.ndarray, names: list[str]) -> None:
    try:
        peer = session.call("pca_hubert", x=x, k=len(names))
    except session.RError as error:
        report.notes.append(f"PcaHubert stopped: {error}")
        return
    theirs = pd.Series(peer["eigenvalues"], names[: len(peer["eigenvalues"])])
    report.beside = pd.DataFrame(
        {"ours": pd.Series(np.asarray(result.eigenvalues), names), "PcaHubert": theirs}
    )
    angle = np.degrees(subspace_angles(np.asarray(result.loadings), peer["loadings"]).max())
    report.reason = (
        f"The subspaces are {angle:.1f} degrees apart. PcaHubert flags {peer['flagged'].sum():.0f} "
        f"rows, each at 2.5%, and outliers() lists {len(result.outliers())}."
    )
