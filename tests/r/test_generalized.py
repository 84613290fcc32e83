"""R confirms generalised linear fits."""

import numpy as np  # noqa: F401
import pytest
import statsmodels.api as sm

import sm_robust as smr
from benchmarks.glm import BINOMIAL, GAMMA, POISSON
from r_reference import AGREES, CONFIRMED, DIFFERS, check
from r_reference.real_data import load
from tests.generalized.test_glm import clinic

pytestmark = pytest.mark.r

EXAMPLES = {
    "carrots": ("success + I(total - success) ~ logdose + block", BINOMIAL),
    "vaso": ("Y ~ np.log(Volume) + np.log(Rate)", BINOMIAL),
    "foodstamp": ("participation ~ tenancy + Q('suppl.income') + np.log(1 + income)", BINOMIAL),
    "possumDiv": ("Diversity ~ Shrubs + Stumps + Stags + Bark + Habitat + aspect", POISSON),
    "epilepsy": ("Ysum ~ Age10 + Base4 * Trt", POISSON),
    "CrohnD": ("nrAdvE ~ BMI + height + country + sex + age + weight + treat", POISSON),
}


@pytest.mark.parametrize("name", EXAMPLES)
@pytest.mark.parametrize(("method", "verdict"), [("mqle", AGREES), ("default", CONFIRMED)])
def test_the_examples_of_robustbase(name, method, verdict):
    formula, family = EXAMPLES[name]
    report = check(smr.glm(formula, load("robustbase", name), family=family, method=method).fit())
    assert report.verdict == verdict, report


@pytest.mark.parametrize("method", ["default", "mqle", smr.Mqle(leverage="mve")], ids=str)
@pytest.mark.parametrize(
    ("y", "family", "options"),
    [
        ("cost", GAMMA, {"var_weights": "days"}),
        ("count", POISSON, {"exposure": "days"}),
        ("count", sm.families.NegativeBinomial(alpha=0.5), {"sampling_weights": "days"}),
        ("event", sm.families.Binomial(sm.families.links.Probit()), {}),
    ],
)
def test_options(y, family, options, method):
    report = check(
        smr.glm(f"{y} ~ x + z", clinic(100), family=family, method=method, **options).fit()
    )
    assert report.ok, report


@pytest.mark.parametrize("method", ["default", "mqle"])
@pytest.mark.parametrize("figure", ["params", "bse"])
def test_a_wrong_figure_differs(method, figure):
    fit = smr.glm("count ~ x", clinic(100), family=POISSON, method=method).fit()
    setattr(fit._results, figure, getattr(fit._results, figure) * 1.001)
    assert check(fit).verdict == DIFFERS


def test_clustered_errors():
    model = smr.glm("count ~ x", clinic(100), family=POISSON)
    assert check(model.fit(cov_type="cluster", cov_kwds={"groups": "ward"})).verdict == CONFIRMED


def test_groups():
    assert check(smr.fit_groups("count ~ x", clinic(), "g", family=POISSON)).verdict == CONFIRMED


def test_counts_on_both_sides_of_the_summed_range():
    data = clinic(100).assign(count=lambda d: d["count"] * 30 + d.ward)
    assert check(smr.glm("count ~ x", data, family=POISSON, method="mqle").fit()).verdict == AGREES
