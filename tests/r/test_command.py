"""The command that checks every example in R."""

import os
import subprocess
import sys

import pytest

import r_reference
import sm_robust as smr
from r_reference import __main__ as command
from r_reference import real_data


@pytest.mark.r
def test_every_example_agrees(capsys, monkeypatch):
    # The whole list takes minutes.
    some = real_data.REGRESSIONS.loc[["wage1", "k401k", "ezunem", "Credit", "mroz"]]
    monkeypatch.setattr(real_data, "REGRESSIONS", some)
    assert command.main() == 0, capsys.readouterr().out


@pytest.mark.r
def test_the_command_fails_on_a_difference(monkeypatch, stars, capsys):
    fit = smr.rlm("light ~ temperature", stars).fit()
    fit._results.scale *= 1.001
    monkeypatch.setattr(command, "real_reports", list)
    monkeypatch.setattr(command, "reports", lambda: [("stars", "mm", r_reference.check(fit))])
    assert command.main() == 1
    assert "DIFFERS" in capsys.readouterr().out


def test_without_r_it_says_what_to_install():
    code = "import sys; sys.prefix = '/none'; import r_reference; r_reference.versions()"
    environment = {name: value for name, value in os.environ.items() if name != "R_HOME"}
    done = subprocess.run(
        [sys.executable, "-c", code], env=environment | {"PATH": ""}, capture_output=True, text=True
    )
    assert "RUnavailableError" in done.stderr
    assert 'pip install ".[r]"' in done.stderr
