"""Options and settings for every test, the docstring examples included."""

import os

import pytest
from hypothesis import HealthCheck, settings

os.environ.setdefault("MPLBACKEND", "agg")

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=25,
    suppress_health_check=list(HealthCheck),
)  # fmt: skip
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--require-r", action="store_true", help="fail, not skip, if R is missing")


def pytest_runtest_setup(item):
    if item.get_closest_marker("r"):
        import r_reference

        try:
            r_reference.versions()
        except r_reference.RUnavailableError as error:
            if item.config.getoption("--require-r"):
                raise
            pytest.skip(str(error))
