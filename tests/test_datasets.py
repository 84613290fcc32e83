"""The bundled data sets, and the demo."""

import pytest
import statsmodels.api as sm
from numpy.testing import assert_array_equal

import sm_robust as smr
from sm_robust.__main__ import main


def test_demo(capsys):
    main()
    assert "Rejected rows: 11, 20, 30, 34" in capsys.readouterr().out


@pytest.mark.parametrize("name", smr.datasets.SOURCES)
def test_datasets(name):
    data = smr.datasets.load(name)
    assert len(data) >= 5
    assert data.attrs["source"] == smr.datasets.SOURCES[name]


def test_stackloss_equals_the_copy_in_statsmodels(stackloss):
    theirs = sm.datasets.stackloss.load().data[["STACKLOSS", "AIRFLOW", "WATERTEMP", "ACIDCONC"]]
    assert_array_equal(stackloss[["loss", "air_flow", "temperature", "acid"]], theirs)
