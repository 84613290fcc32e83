"""The embedded R session: doubles go in, and plain arrays come out."""

import functools
import os
import shutil
import sys
import threading
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np

INSTALL = (
    "r_reference needs R with robustbase (0.99 or later), MASS, quantreg and rrcov, and rpy2. "
    'Install them in R with install.packages(), then run pip install ".[r]" in the checkout. '
    "Or run `make r-env`, which puts all of them in .envs/r."
)

OWN_WORKSPACE = """new.env(parent = list2env(parent = baseenv(), unlist(recursive = FALSE, lapply(
    c("utils", "stats"), function(name) mget(getNamespaceExports(name), asNamespace(name))
))))"""

_lock = threading.RLock()


class RUnavailableError(RuntimeError):
    """R, one of its packages or rpy2 is not installed."""


class RError(RuntimeError):
    """R stopped with an error."""


@functools.cache
def _start() -> tuple[Any, Any]:
    bundled = Path(sys.prefix, "lib", "R")
    if bundled.is_dir():
        # rpy2 was built against this R, and crashes with any other.
        os.environ["R_HOME"] = str(bundled)
        os.environ["PATH"] = os.pathsep.join(
            [str(Path(sys.prefix, "bin")), os.environ.get("PATH", "")]
        )
    elif not (os.environ.get("R_HOME") or shutil.which("R")):
        raise RUnavailableError(f"R was not found. {INSTALL}")
    try:
        from rpy2 import rinterface
    except ImportError as error:
        raise RUnavailableError(f"rpy2 could not be imported. {INSTALL}") from error
    rinterface.initr()
    # Its parents skip the user's workspace, where any function may have been redefined.
    scripts: Any = rinterface.evalr(OWN_WORKSPACE, envir=rinterface.baseenv)
    for script in sorted((files(__package__) / "R").iterdir(), key=str):
        rinterface.baseenv["eval"](rinterface.parse(script.read_text("utf-8")), scripts)
    if lacking := list(scripts["lacking_packages"]()):
        raise RUnavailableError(f"R lacks {', '.join(lacking)}. {INSTALL}")
    return rinterface, scripts


def _to_r(r: Any, value: Any, callbacks: list[Any]) -> Any:
    if value is None:
        return r.NULL
    if isinstance(value, str):
        return r.StrSexpVector([value])
    if isinstance(value, bool):
        return r.BoolSexpVector([value])
    if isinstance(value, dict):
        return r.baseenv["list"](
            **{name: _to_r(r, item, callbacks) for name, item in value.items()}
        )
    if callable(value):
        # R crashes if Python frees a callback before R is done with it.
        callbacks.append(r.rternalize(lambda u: _to_r(r, value(np.array(u)), callbacks)))
        return callbacks[-1]
    array = np.asarray(value, dtype=float)
    vector = r.FloatSexpVector.from_memoryview(memoryview(array.flatten(order="F")))
    if array.ndim == 2:
        vector.do_slot_assign("dim", r.IntSexpVector(array.shape))
    return vector


def _from_r(r: Any, value: Any) -> Any:
    if isinstance(value, r.StrSexpVector):
        return list(value)
    if isinstance(value, r.ListSexpVector):
        return {name: _from_r(r, item) for name, item in zip(value.names, value, strict=True)}
    array = np.array(value.memoryview(), dtype=float)
    return array if "dim" in value.list_attrs() else array.ravel()


def call(function: str, **arguments: Any) -> dict[str, Any]:
    """Run a function of the R scripts. R's warnings are under "warnings" in its answer."""
    with _lock:
        r, scripts = _start()
        callbacks: list[Any] = []
        answer = _from_r(r, scripts["guarded"](scripts[function], _to_r(r, arguments, callbacks)))
    if "error" in answer:
        raise RError(" ".join(answer["error"][0].split()))
    return answer


def define(code: str) -> None:
    """Add functions to the R scripts."""
    with _lock:
        r, scripts = _start()
        r.baseenv["eval"](r.parse(code), scripts)


def versions() -> str:
    """R's version and those of the packages."""
    return ", ".join(call("versions")["text"])
