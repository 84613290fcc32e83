"""What a user is told while waiting, and compiling ahead."""

import io
import os
import subprocess
import sys
import time

import numba
import pytest

from sm_robust import progress, warm_up


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.mark.parametrize("stream", [Terminal, io.StringIO])
def test_progress_shows_on_a_terminal_and_not_in_a_log(stream, monkeypatch):
    monkeypatch.setattr(sys, "stderr", stream())
    monkeypatch.setattr(progress, "DELAY", 0.0)
    with progress.clock("MM", progress.FEW_ENTRIES), progress.progress(2, "groups"):
        time.sleep(0.01)
    shown = sys.stderr.getvalue()
    assert ("MM: 00:0" in shown and "groups" in shown) if stream is Terminal else shown == ""


def test_compiling_is_announced_once_and_only_when_it_happens(tmp_path):
    command = [
        sys.executable,
        "-c",
        "import sm_robust as s; s.scale.qn([1, 2, 4]); s.scale.sn([1, 3])",
    ]
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    runs = [
        subprocess.run(command, env=environment, capture_output=True, text=True, check=True)
        for _ in range(2)
    ]
    assert [run.stderr.count("compiling") for run in runs] == [1, 0]


@pytest.mark.simulation
def test_compiling_ahead_reaches_every_kernel_that_python_calls():
    warm_up.compile_all()
    modules = [module for name, module in sys.modules.items() if name.startswith("sm_robust.")]
    kernels = {
        kernel
        for module in modules
        for kernel in vars(module).values()
        if isinstance(kernel, numba.core.dispatcher.Dispatcher) and kernel.targetoptions["_nrt"]
    }
    assert len(kernels) > 40
    # A cached kernel brings its callees' code with it, so they are never loaded by themselves.
    named = {
        name for kernel in kernels if kernel.signatures for name in kernel.py_func.__code__.co_names
    }
    assert {k.__name__ for k in kernels if not k.signatures} - named <= {"_tabled_sums"}
