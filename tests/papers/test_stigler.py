"""Stigler's tables. The exceptions are those that the docs state."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import sm_robust as smr
from sm_robust import location
from tests.support import HERE, known_miss, read_in_place

with_short = pytest.mark.parametrize("study", ["all"], indirect=True)


def printed(name):
    return pd.read_csv(HERE / "papers" / "stigler" / f"{name}.csv", index_col=0)


@pytest.fixture(params=["bundled", "all"])
def study(request):
    samples, truths = smr.datasets.stigler()
    pooled, pooled_truths = smr.datasets.stigler(large=True)
    samples, truths = samples | pooled, truths | pooled_truths
    if request.param == "all":
        short = {
            k: rows.value.to_numpy()
            for k, rows in read_in_place("stigler_short.csv").groupby("set")
        }
        short |= {
            21: np.concatenate([short[k] for k in (1, 2, 3)]),
            22: np.concatenate([short[k] for k in (4, 5, 6)]),
        }
        samples, truths = samples | short, truths | dict.fromkeys(short, 8.798)
    return dict(sorted(samples.items())), truths


def part(study, numbers, estimators=location.STIGLER):
    return smr.compare_estimators({k: study[0][k] for k in numbers}, study[1], estimators)


def test_estimates(study):
    extra = {"hodges_lehmann": location.hodges_lehmann, "hogg_t2": location.hogg_t2}
    estimates = smr.compare_estimators(*study, location.STIGLER | extra).estimates
    assert_allclose(estimates, printed("estimates").loc[estimates.index], rtol=1e-6)


def test_table_3(study):
    for number, x in study[0].items():
        ours = [
            location.skewness(x),
            location.kurtosis(x),
            location.hogg_q(x),
            location.bias(x, truth=study[1][number]),
        ]
        gaps = np.abs(ours - printed("table3").loc[number, "skewness":])
        assert (gaps[["q"] if number == 15 else gaps.index] <= 0.0051).all()


def test_table_9(study):
    comparison, table = smr.compare_estimators(*study), printed("table9").loc[list(study[0])]
    for ours, tolerance in (
        (comparison.errors.div(table.s_j, axis=0), 0.01),
        (comparison.relative_errors, 0.015),
    ):
        gaps = (ours - table[ours.columns]).abs()
        gaps.loc[11, "hogg_t1"] = 0
        gaps.loc[gaps.index.isin([2, 8, 9, 21, 23]), "andrews_amt"] = 0
        assert gaps.max(axis=None) <= tolerance


@known_miss("AMT differs from the printed value, for no known cause")
@pytest.mark.parametrize(
    ("study", "number"),
    [("all", 2), ("all", 8), ("bundled", 9), ("all", 21), ("bundled", 23)],
    indirect=["study"],
)
def test_amt_in_table_9(study, number):
    comparison, row = part(study, [number]), printed("table9").loc[number]
    error, relative = (
        table.loc[number, "andrews_amt"]
        for table in (comparison.errors, comparison.relative_errors)
    )
    assert error / row.s_j == pytest.approx(row.andrews_amt, abs=0.01)
    assert relative == pytest.approx(row.andrews_amt, abs=0.015)


@with_short
@pytest.mark.parametrize(("size", "numbers"), [("small", range(1, 21)), ("large", range(21, 25))])
def test_table_1(study, size, numbers):
    ours = part(study, numbers).indices
    gaps = (ours - printed("table1")[[f"{name.lower()}_{size}" for name in ours]].to_numpy()).abs()
    assert (gaps.drop("andrews_amt") <= [0.003, 0.01, 0.3, 0.5]).all(axis=None)
    assert (gaps.loc["andrews_amt"] <= [0.01, 0.04 if size == "large" else 0.01, 0.3, 0.5]).all()


@with_short
def test_hubers_ranking(study):
    ours, ranking = part(study, range(1, 25)).worst_cases, printed("huber_ranking")
    ranking = ranking[~ranking.estimator.isin(["andrews_amt", "hogg_t1"])]
    assert list(ours.index.drop(["andrews_amt", "hogg_t1"])) == list(ranking.loc[1].estimator)
    for k, column in enumerate(ours, 1):
        assert_allclose(
            ours[column][ranking.loc[k].estimator], ranking.loc[k].relative_error, atol=0.015
        )


@with_short
def test_the_discussants_estimators(study):
    eleven = part(study, range(1, 21)).errors.mean(axis=1)
    others = part(study, range(1, 21), {"t2": location.hogg_t2, "hl": location.hodges_lehmann})
    assert_allclose(others.errors.div(eleven, axis=0).mean(), [0.796, 0.955], atol=0.003)
    # Short reports 8.58. He kept one value that lies 1.02 from the mean.
    assert location.short(study[0][21], limits=(1.03, 0.5)) == pytest.approx(8.58, abs=0.005)
    assert location.short(study[0][21]) == pytest.approx(8.57, abs=0.005)
