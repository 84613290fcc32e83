"""Threads, forks, interrupts, and an installation that cannot be written to."""

import multiprocessing
import os
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numba
import pytest
from numpy.testing import assert_array_equal

import sm_robust as smr
from benchmarks.recipes import leverage_data


def params(seed, n=70_000):
    return smr.RLM(*leverage_data(n, 3, seed)).fit().params


def test_fits_from_several_threads(monkeypatch):
    monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", 2)
    sizes = [100, 70_000] * 4
    with ThreadPoolExecutor(4) as pool:
        assert_array_equal(
            list(pool.map(params, range(8), sizes)), list(map(params, range(8), sizes))
        )


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_fits_in_forked_workers(monkeypatch):
    monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", 2)
    expected = [params(0), params(1)]
    with multiprocessing.get_context("fork").Pool(2) as pool:
        assert_array_equal(pool.map_async(params, range(2)).get(timeout=120), expected)


def test_an_interrupt_stops_a_long_fit():
    code = """
import signal
import sm_robust as smr
from benchmarks.recipes import leverage_data
# A job that a shell starts in the background inherits an ignored SIGINT.
signal.signal(signal.SIGINT, signal.default_int_handler)
smr.RLM(*leverage_data(100, 3)).fit().bootstrap(10)
fit = smr.RLM(*leverage_data(200_000, 10)).fit()
print(flush=True)
fit.bootstrap(1_000_000)
"""
    process = subprocess.Popen(
        [sys.executable, "-c", code], stdout=subprocess.PIPE, stderr=subprocess.PIPE
    )
    try:
        process.stdout.readline()
        with pytest.raises(subprocess.TimeoutExpired):
            process.wait(1)
        process.send_signal(signal.SIGINT)
        assert b"KeyboardInterrupt" in process.communicate(timeout=30)[1]
    finally:
        process.kill()


def test_no_folder_for_the_cache(tmp_path):
    # Files stand where the folders would go, which stops even root.
    shutil.copytree(
        Path(smr.__file__).parent,
        tmp_path / "sm_robust",
        ignore=shutil.ignore_patterns("__pycache__"),
    )
    for package in list(tmp_path.rglob("__init__.py")):
        (package.parent / "__pycache__").touch()
    (tmp_path / "home").touch()
    environment = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"}
    environment |= {"HOME": str(tmp_path / "home"), "XDG_CACHE_HOME": str(tmp_path / "home")}
    code = (
        "import sm_robust as smr; print(smr.__file__, smr.scale.qn([1, 2, 4], small_sample=False))"
    )
    done = subprocess.run(
        [sys.executable, "-c", code], cwd=tmp_path, env=environment, capture_output=True, text=True
    )
    assert done.stdout.split() == [str(tmp_path / "sm_robust" / "__init__.py"), "2.21914"], (
        done.stderr
    )
