"""The bundled data sets, and the demo."""

import pytest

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
