"""Plots of regressions and covariances."""

import numpy as np
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from matplotlib import pyplot

import sm_robust as smr
from sm_robust.covariance import hybrid
from tests.support import SALINITY, each_method

FORMULA = "y ~ x + z + g"


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


def test_statsmodels_plots_run(frame):
    fit = smr.rlm(FORMULA, frame).fit()
    figures = [sm.graphics.influence_plot(fit), sm.graphics.plot_leverage_resid2(fit)]
    figures += [sm.graphics.plot_ccpr(fit, "x")]
    assert all(figure.axes[0].has_data() for figure in figures)


@pytest.mark.filterwarnings("ignore::sm_robust.exceptions.FarRowsWarning")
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
    assert [text.get_text().strip() for text in ax.get_legend().texts] == ["_LS", "MM", "outlier"]
    assert [np.sign(np.diff(line.get_ydata()))[0] for line in ax.lines] == [-1, 1]


def test_names_stay_text_in_the_plot_and_the_summary(stars):
    result = hybrid(stars.set_axis([r"$\nope$", "<b>"], axis=1))
    figure = result.plot()
    figure.canvas.draw()
    assert {text.get_text() for text in figure.axes[0].texts} >= {"30", "34"}
    assert len(figure.axes[1].lines) == 2
    assert "<b>" not in result.summary().as_html()
    pyplot.close(figure)


def test_the_plot_array():
    figure = smr.rlm(*SALINITY, method="mallows").fit().plot_residuals()
    assert len(figure.axes) == 15
    assert all("16" in {text.get_text() for text in ax.texts} for ax in figure.axes)
    pyplot.close(figure)


def drawn(ax, label):
    return np.vstack([c.get_offsets() for c in ax.collections if c.get_label() == label])


@pytest.mark.parametrize("alpha", [0.05, 0.5])
def test_the_lines_are_the_rules_that_colour_the_points(alpha):
    rng = np.random.default_rng(0)
    x = rng.standard_t(4, size=(300, 3))
    fit = smr.RLM(x[:, 0], np.column_stack([np.ones(300), x[:, 1:]])).fit()
    maps = smr.plots.outlier_map(fit, alpha=alpha), smr.covariance.hybrid(x).plot(alpha)
    for ax in (figure.axes[0] for figure in maps):
        (line,) = (line for line in ax.lines if line.get_label().startswith("limit at"))
        sizes = [np.abs(drawn(ax, kind)[:, 1]) for kind in ("regular", "outlier")]
        assert sizes[0].max() < abs(line.get_ydata()[0]) < sizes[1].min()
        assert "outlier" in [text.get_text() for text in ax.get_legend().get_texts()]
    ax = maps[0].axes[0]
    assert drawn(ax, "regular")[:, 0].max() < fit.leverage_limit
    assert drawn(ax, "good leverage")[:, 0].min() > fit.leverage_limit
