"""R confirms the norms."""

import pytest

import r_reference
from tests.support import EVERY_NORM

pytestmark = pytest.mark.r


@pytest.mark.parametrize("norm", EVERY_NORM[:-1], ids=repr)
def test_r_agrees(norm):
    report = r_reference.check(norm)
    assert report.ok, report
