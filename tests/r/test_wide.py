"""rrcov confirms the MRCD and the components."""

from dataclasses import replace

import numpy as np
import pytest

import sm_robust as smr
from r_reference import AGREES, BETTER, CONFIRMED, DIFFERS, check, examples, session
from tests.covariance.test_wide import spectra

pytestmark = pytest.mark.r


def octane():
    return session.call("example_variables", package="rrcov", name="octane")["x"][:, 1:]


@pytest.mark.parametrize("fit", [smr.pca, lambda x: smr.pca(x, 2), smr.covariance.mrcd])
def test_the_six_samples_with_alcohol(fit):
    result = fit(octane())
    assert (result.outliers().index + 1).tolist() == [25, 26, 36, 37, 38, 39]
    assert check(result).ok


@pytest.mark.parametrize("size", [(30, 60), (80, 10)])
@pytest.mark.parametrize("options", [{}, {"h": 0.75}, {"rho": 0.3}])
def test_the_mrcd_is_no_worse_than_rs(size, options):
    assert check(smr.covariance.mrcd(spectra(*size), **options)).verdict in (AGREES, BETTER)


@pytest.mark.parametrize("scale", [False, True])
def test_components_with_a_tied_column_and_a_gross_value(scale):
    x = spectra().assign(w0=lambda d: np.where(d.w0 > 0.3, d.w0, 0.0))
    x.iloc[9, 3] = 1e20
    assert check(smr.pca(x, 3, scale=scale)).verdict == CONFIRMED


def test_the_mrcd_of_columns_whose_qn_is_tiny():
    assert check(smr.covariance.mrcd(examples.variables("toxicity"))).ok


def test_wrong_results_differ():
    result = smr.pca(spectra(), 3)
    assert check(replace(result, _spectrum=1.001 * result._spectrum)).verdict == DIFFERS
    result = smr.covariance.mrcd(spectra(30, 40))
    wrong = replace(result.scatter, factor=1.001 * result.scatter.factor)
    assert check(replace(result, scatter=wrong)).verdict == DIFFERS
