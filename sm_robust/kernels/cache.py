"""Machine code on disk, keyed by all the source that can go into it.

Numba's own key is a kernel's file alone, though the code holds callees and constants too.
"""

import contextlib
import functools
import os
import pickle
import re
import sys
from hashlib import sha256
from pathlib import Path
from typing import Any

import numba
from numba.core import caching, serialize

COMPILING = (
    "sm_robust: compiling, which takes some seconds the first time that a feature is used. "
    "`python -m sm_robust compile` does it all ahead."
)

DECORATORS = rb"^@(kernel|leaf|jitable|in_kernels)\b"


def kernel_sources(package: Path) -> dict[str, bytes]:
    """The source of each module that has kernels, and of all that those import in turn."""
    unseen, found = {}, {}
    for path in package.rglob("*.py"):
        name = str(path)[len(str(package.parent)) : -3].replace(os.sep, ".").lstrip(".")
        with contextlib.suppress(OSError):
            unseen[name.removesuffix(".__init__")] = path.read_bytes()
    waiting = [name for name, source in unseen.items() if re.search(DECORATORS, source, re.M)]
    for name in waiting:
        if name in unseen:
            found[name] = unseen.pop(name)
            imports = re.findall(r"from (sm_robust\S*) import (\([^)]*|.*)", found[name].decode())
            for module, members in imports:
                waiting += [module, *(f"{module}.{part}" for part in re.findall(r"\w+", members))]
    return found


_SOURCES = sorted(kernel_sources(Path(__file__).parents[1]).items())
# Empty where the source cannot be read, as in a zip file. Nothing is cached then.
SOURCE_KEY = sha256(pickle.dumps(_SOURCES, 4)).hexdigest()[:16] if _SOURCES else ""


@functools.cache
def _announce() -> None:
    if sys.stderr is not None:
        print(COMPILING, file=sys.stderr, flush=True)


class KernelCache(caching.FunctionCache):
    """A file for each signature, where Numba would put it. Any fault costs a compilation.

    A file begins with a checksum, since damaged machine code could crash the process.
    """

    def _path(self, signature: Any, codegen: Any) -> Path:
        key = self._impl.filename_base, self._index_key(signature, codegen)
        name = sha256(f"{key} {numba.__version__} {sys.version}".encode()).hexdigest()[:24]
        return Path(self.cache_path, f"{SOURCE_KEY}-{name}.kernel")

    def load_overload(self, signature: Any, context: Any) -> Any:
        context.refresh()
        with contextlib.suppress(Exception):
            checksum, code = self._path(signature, context.codegen()).read_bytes().split(b" ", 1)
            if checksum.decode() == sha256(code).hexdigest():
                return self._impl.rebuild(context, pickle.loads(code))
        _announce()

    def save_overload(self, signature: Any, result: Any) -> None:
        with contextlib.suppress(Exception):
            path = self._path(signature, result.codegen)
            path.parent.mkdir(parents=True, exist_ok=True)
            for old in path.parent.glob("*.kernel"):
                if old == path or not old.name.startswith(SOURCE_KEY):
                    old.unlink(missing_ok=True)
            if self._impl.check_cachable(result):
                code = serialize.dumps(self._impl.reduce(result))
                path.write_bytes(sha256(code).hexdigest().encode() + b" " + code)
