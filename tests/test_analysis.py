"""What follows a fit: outliers, influence, intervals, tests, model choice and plots."""

import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from matplotlib import pyplot
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import r_reference
import sm_robust as smr
from benchmarks import inference_quality as quality
from benchmarks.recipes import clustered_data, leverage_data
from r_reference import session

FORMULA = "y ~ x + z + g"
each_method = pytest.mark.parametrize("method", smr.methods.BY_NAME)


@pytest.fixture
def squares(frame):
    """Least squares by our M-estimate, and by statsmodels."""
    return smr.rlm(FORMULA, frame, M=smr.norms.LeastSquares()), smf.ols(FORMULA, frame)


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


def test_the_kinds_of_outlier_in_hbk():
    table = smr.rlm("y ~ x1 + x2 + x3", smr.datasets.load("hbk")).fit().outliers(good_leverage=True)
    assert table.kind.to_dict() == dict.fromkeys(range(1, 11), "bad leverage") | dict.fromkeys(
        range(11, 15), "good leverage"
    )


@each_method
def test_outliers_with_factors(frame, method):
    table = smr.rlm(FORMULA, frame, method=method).fit().outliers()
    assert list(table.index) == list(frame.index[:5])
    assert list(table) == ["resid", "weight", "leverage", "pvalue", "kind"]
    assert (table.kind == "vertical outlier").sum() >= 4


def test_outliers_of_arrays_are_at_the_users_positions(stars):
    y = stars.light.to_numpy(copy=True)
    y[0] = np.nan
    fit = smr.RLM(y, sm.add_constant(stars.temperature.to_numpy()), missing="drop").fit()
    assert list(fit.outliers().index) == [10, 19, 29, 33]


def test_influence_reduces_to_that_of_least_squares(squares):
    ours, ols = (model.fit() for model in squares)
    mine, theirs = ours.get_influence(), ols.get_influence()
    assert_allclose(mine.hat_matrix_diag, theirs.hat_matrix_diag)
    assert_allclose(mine.dfbeta, theirs.dfbeta, atol=1e-10)
    assert_allclose(mine.cooks_distance[0] * ours.scale**2, theirs.cooks_distance[0] * ols.scale)


def test_dfbeta_is_near_the_effect_of_deleting():
    y, x = leverage_data(300, 3)
    method = smr.methods.M(scale=1.0)
    fit = smr.RLM(y, x, method=method).fit()
    deleted = [
        fit.params - smr.RLM(np.delete(y, k), np.delete(x, k, 0), method=method).fit().params
        for k in range(10)
    ]
    assert_allclose(fit.get_influence().dfbeta[:10], deleted, atol=0.002)


def test_statsmodels_plots_run(frame):
    fit = smr.rlm(FORMULA, frame).fit()
    figures = [sm.graphics.influence_plot(fit), sm.graphics.plot_leverage_resid2(fit)]
    figures += [sm.graphics.plot_ccpr(fit, "x")]
    assert all(figure.axes[0].has_data() for figure in figures)


@each_method
def test_beside_least_squares(stars, method):
    comparison = smr.rlm("light ~ temperature", stars, method=method).fit().compare_ls()
    ols = smf.ols("light ~ temperature", stars).fit()
    assert_allclose(comparison.table[["LS", "LS std err"]], np.column_stack([ols.params, ols.bse]))
    if method in ("lms", "mallows", "schweppe"):
        assert "There is no test" in str(comparison)
    else:
        assert (comparison.test.pvalue < 0.01) == (method in ("mm", "s", "lts"))


def test_a_captured_fit_shows_the_clean_one():
    y, x, clean = clustered_data("one", 5, 0.3, seed=0, height=20)
    fit = smr.RLM(y, x).fit()
    for result in (fit, pickle.loads(pickle.dumps(fit))):
        assert list(result.rivals[0].rejected_rows) == list(np.flatnonzero(~clean))
        assert_allclose(result.rivals[0].params, np.linalg.lstsq(x[clean], y[clean])[0], atol=0.05)
        assert "clearly different fit" in str(result.summary())


def test_prediction_reduces_to_that_of_least_squares(squares, frame):
    ols = squares[1].fit(cov_type="HC1", use_t=True)
    ours = squares[0].fit(cov_type="HC1", scale_est=float(np.sqrt(ols.scale)))
    for new in (None, frame.tail(3)):
        assert_allclose(
            ours.get_prediction(new).summary_frame(0.1), ols.get_prediction(new).summary_frame(0.1)
        )
    assert list(ours.get_prediction(frame.tail(2)).summary_frame().index) == ["row78", "row79"]


def test_prediction_keeps_its_digits_at_timestamps(frame):
    base, moved = (
        smr.rlm("y ~ x", frame.assign(x=frame.x + offset)).fit().get_prediction()
        for offset in (0, 1.7e9)
    )
    assert_allclose(moved.se_mean, base.se_mean, rtol=1e-5)


@pytest.mark.parametrize(
    ("cov_type", "kwds"),
    [
        ("cluster", {"groups": np.arange(80) // 4}),
        ("cluster", {"groups": np.arange(80) // 4, "use_correction": False}),
        ("HAC", {"maxlags": 3}),
        ("HAC", {"maxlags": 5, "kernel": "bartlett", "use_correction": True}),
    ],
)
def test_dependent_errors_reduce_to_those_of_least_squares(squares, cov_type, kwds):
    ours, ols = (model.fit(cov_type=cov_type, cov_kwds=dict(kwds), use_t=True) for model in squares)
    assert_allclose(ours.conf_int(), ols.conf_int())


def test_clusters_follow_their_rows(frame):
    frame["firm"], frame.loc["row3", "x"] = [f"f{k // 5}" for k in range(80)], np.nan
    options = (frame.firm, frame.firm[::-1], frame.firm.to_numpy(), frame.dropna().firm.to_list())
    errors = [
        smr.rlm(FORMULA, frame).fit(cov_type="cluster", cov_kwds={"groups": groups}).bse
        for groups in options
    ]
    assert_allclose(errors, [errors[0]] * 4)


@pytest.mark.parametrize("method", ["mm", "m", "l1", "lts", "boscovich"])
def test_the_bootstrap_agrees_with_the_formula(method):
    y, x = leverage_data(400, 3)
    model = smr.RLM(y[x[:, 1] < 3], x[x[:, 1] < 3], method=method)
    fit = model.fit(cov_type="bootstrap", cov_kwds={"replicates": 200})
    assert_allclose(fit.bse, model.fit().bse, rtol=0.35)
    assert_allclose(fit.bootstrap(200).bse, fit.bse, rtol=0.25)


@each_method
def test_frequency_weights_repeat_the_rows(frame, method):
    counts = np.arange(80) % 3
    weighted = smr.rlm(FORMULA, frame, method=method, freq_weights=counts, var_weights="w").fit()
    repeated = smr.rlm(
        FORMULA, frame.loc[frame.index.repeat(counts)], method=method, var_weights="w"
    ).fit()
    for name in ("params", "bse", "scale", "nobs", "rsquared_adj"):
        assert_allclose(getattr(weighted, name), getattr(repeated, name), err_msg=name)
    assert_frame_equal(
        weighted.outliers(), repeated.outliers().loc[lambda t: ~t.index.duplicated(keep="last")]
    )
    assert list(weighted.modified_resid().index) == list(frame.index[counts > 0])
    assert_frame_equal(pickle.loads(pickle.dumps(weighted)).outliers(), weighted.outliers())


def test_rsquared_reduces_to_that_of_least_squares(squares, frame):
    ours, ols = (model.fit() for model in squares)
    assert (ours.rsquared, ours.rsquared_adj) == pytest.approx((ols.rsquared, ols.rsquared_adj))
    median = smr.rlm(FORMULA, frame, method="l1").fit()
    assert median.rsquared == pytest.approx(
        1 - median.objective / (frame.y - frame.y.median()).abs().sum()
    )


@pytest.mark.parametrize("method", ["mm", "m", "l1"])
def test_dropping_terms(frame, method):
    fit = smr.rlm("y ~ x * w + z + g", frame, method=method).fit()
    table, smaller = fit.drop1(), smr.rlm("y ~ x + w + z + g", frame, method=method).fit()
    assert table.df.to_dict() == {"<none>": 0, "g": 3, "x:w": 1, "z": 1}
    assert table.pvalue["z"] < 1e-6 < 0.05 < table.pvalue["x:w"]
    assert table.deviance["x:w"] == pytest.approx(fit.compare_deviance(smaller).statistic)
    assert table.rfpe["x:w"] == pytest.approx(smaller.rfpe(fit.scale))
    assert table.rfpe.idxmin() == "x:w"


@pytest.mark.parametrize(
    ("method", "call", "message"),
    [
        ("lms", lambda fit, _: fit.get_prediction(), "no normal limit"),
        ("lms", lambda fit, _: fit.bootstrap(), "not consistent"),
        ("boscovich", lambda fit, _: fit.get_influence(), "no such formula"),
        ("lts", lambda fit, _: fit.drop1(), "efficient loss"),
        ("mm", lambda fit, d: fit.compare_deviance(smr.rlm("y ~ w", d).fit()), "nested"),
        ("mm", lambda fit, d: fit.compare_deviance(smr.rlm("y ~ x", d[1:]).fit()), "same rows"),
        ("mm", lambda fit, _: fit.model.fit(cov_type="cluster"), "needs cov_kwds"),
        (
            "mm",
            lambda fit, _: fit.model.fit(cov_type="cluster", cov_kwds={"groups": [1] * 80}),
            "two clusters",
        ),
        ("mm", lambda _, d: smr.rlm("y ~ x", d, freq_weights="w"), "whole numbers"),
        ("mm", lambda _, d: smr.rlm("y ~ x", d, freq_weights=np.full(80, 1e9)), "past the limit"),
        (smr.methods.L1(0.9), lambda fit, _: fit.get_prediction().conf_int(obs=True), "quantile"),
    ],
)
def test_what_is_not_defined_says_why(frame, method, call, message):
    with pytest.raises(ValueError, match=message):
        call(smr.rlm(FORMULA, frame, method=method).fit(), frame)


@each_method
def test_labels_do_not_collide(method):
    hbk = smr.datasets.load("hbk").rename(index=lambda k: f"$_{k}^$")
    figure = smr.rlm("y ~ x1 + x2 + x3", hbk, method=method).fit().plot_diagnostics()
    figure.canvas.draw()
    for ax in figure.axes:
        boxes = [text.get_window_extent() for text in ax.texts]
        assert boxes
        assert not any(a.overlaps(b) for k, a in enumerate(boxes) for b in boxes[:k])


def test_several_fits_over_one_scatter(stars):
    fits = {
        "_LS": smf.ols("light ~ temperature", stars).fit(),
        "MM": smr.rlm("light ~ temperature", stars).fit(),
    }
    (ax,) = smr.plots.fitted_lines(fits).axes
    assert [text.get_text().strip() for text in ax.get_legend().texts] == ["_LS", "MM"]
    assert [np.sign(np.diff(line.get_ydata()))[0] for line in ax.lines] == [-1, 1]


@pytest.mark.r
def test_r_derives_the_same(stackloss):
    x = stackloss[["air_flow", "temperature", "acid"]]
    fit = smr.rlm("loss ~ air_flow + temperature + acid", stackloss).fit(cov_type="lmrob")
    theirs = session.call("derived", x=x, y=stackloss.loss, kept=[1, 2], new=x[:4])
    prediction = fit.get_prediction(x[:4])
    assert_allclose([fit.rsquared, fit.rsquared_adj], theirs["rsquared"], rtol=1e-6)
    assert_allclose(prediction.conf_int(), theirs["confidence"][:, 1:], rtol=1e-6)
    assert_allclose(prediction.conf_int(obs=True), theirs["prediction"][:, 1:], rtol=1e-6)
    assert_allclose(fit.drop1().deviance["acid"], theirs["deviance"], rtol=1e-6)
    assert_allclose(fit.f_test("acid = 0").fvalue, theirs["wald"], rtol=1e-6)


@pytest.mark.r
@pytest.mark.parametrize("method", ["mm", "l1", "mallows"])
@pytest.mark.parametrize(
    ("cov_type", "kwds"),
    [
        ("cluster", {"groups": np.arange(80) // 4}),
        ("cluster", {"groups": np.column_stack(divmod(np.arange(80), 8))}),
        ("HAC", {"maxlags": 3}),
    ],
)
def test_r_confirms_dependent_errors(frame, method, cov_type, kwds):
    fit = smr.rlm("y ~ x + z", frame, method=method, freq_weights=1 + np.arange(80) % 2).fit(
        cov_type=cov_type, cov_kwds=kwds
    )
    report = r_reference.check(fit)
    assert report.ok, report
    assert (f"std err ({cov_type})", "x") in report.table.index


@pytest.mark.simulation
@pytest.mark.parametrize("n", [25, 200])
def test_levels(n):
    rates = pd.DataFrame(
        [
            {name: event(fit) for name, event in quality.EVENTS.items()}
            for fit in quality.clean_fits(n, 5, 1000)
        ]
    ).mean()
    assert 0.03 <= rates["outliers() is not empty"] <= 0.08
    assert rates["there is a rival"] <= 0.05
    assert rates.filter(like="rejects").max() <= 0.08
    assert rates.filter(like="covers").between(0.93, 0.97).all()
    assert quality.planted_found(n, 5, 500) >= 0.99


@pytest.mark.simulation
@pytest.mark.parametrize("p", [5, 20, 40])
def test_rivals_show_the_clean_fit(p):
    captured, shown = quality.rivals_shown(p, 20)
    assert shown >= 0.9 * captured > 0


@pytest.mark.simulation
def test_clusters_cover():
    assert quality.dependent_coverage("one-way", "cluster", 1000) >= 0.93
