"""The cache of machine code, in fresh processes on a copy of the package."""

import ast
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import sm_robust as smr
from sm_robust.kernels.cache import kernel_sources

PACKAGE = Path(smr.__file__).parent

TOY = {
    "__init__.py": "",
    "constants.py": "SHIFT = 1\n",
    "callee.py": """
from sm_robust import constants
from sm_robust.kernels.compiled import leaf

@leaf
def shifted(x):
    return x + constants.SHIFT
""",
    "caller.py": """
from sm_robust.callee import shifted
from sm_robust.kernels.compiled import kernel

@kernel
def doubled(x):
    return 2 * shifted(x)
""",
}


def run(folder, code, **variables):
    environment = {name: value for name, value in os.environ.items() if "NUMBA" not in name}
    done = subprocess.run(
        [sys.executable, "-B", "-c", code],
        cwd=folder, env=environment | variables, capture_output=True, text=True,
    )  # fmt: skip
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


def call(package, before=""):
    """The toy kernel's answer, and whether it came from the cache."""
    answer, hits = run(
        package.parent,
        f"from sm_robust.caller import doubled\n{before}\n"
        "print(doubled(1), len(doubled.stats.cache_hits))",
    )
    return int(answer), hits == "1"


def entries(package):
    return sorted(package.rglob("*.kernel"))


@pytest.fixture
def package(tmp_path):
    """The real `kernels`, under two toy kernels that are quick to import and compile."""
    copy = tmp_path / "sm_robust"
    ignore = shutil.ignore_patterns("__pycache__")
    shutil.copytree(PACKAGE / "kernels", copy / "kernels", ignore=ignore)
    for name, source in TOY.items():
        (copy / name).write_text(source)
    return copy


def test_an_edit_in_another_file_takes_effect_and_leaves_no_old_code(package):
    assert call(package) == (4, False)
    (package / "unrelated.py").write_text("")
    assert call(package) == (4, True)
    (package / "callee.py").write_text(TOY["callee.py"].replace("x +", "x -"))
    assert call(package) == (0, False)
    (package / "constants.py").write_text("SHIFT = 5\n")
    assert call(package) == (-8, False)
    assert len(entries(package)) == 1


def flipped(code):
    middle = len(code) // 2
    return code[:middle] + bytes([code[middle] ^ 1]) + code[middle + 1 :]


@pytest.mark.parametrize(
    "damage",
    [lambda code: b"", lambda code: code[:200], lambda code: code[::-1], flipped],
    ids=["empty", "truncated", "garbage", "one bit"],
)
def test_a_damaged_cache_heals(package, damage):
    call(package)
    for path in entries(package):
        path.write_bytes(damage(path.read_bytes()))
    assert call(package) == (4, False)
    assert call(package) == (4, True)


def test_the_folder_is_lost_after_import(package):
    # A file stands where the folder was, which stops even root.
    lose = "import os; os.rmdir(path := doubled.stats.cache_path); open(path, 'w').close()"
    assert call(package, lose) == (4, False)


def test_the_disk_fills_after_import(package):
    pytest.importorskip("resource")
    fill = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))"
    assert call(package, fill) == (4, False)
    assert call(package) == (4, False)
    assert call(package) == (4, True)


def test_the_users_functions_keep_numbas_cache(package):
    source = "import numba\n@numba.njit(cache=True)\ndef own(x):\n    return x\n"
    (package.parent / "user.py").write_text(source)
    call(package, "import user; user.own(1)")
    assert {path.suffix for path in (package.parent / "__pycache__").iterdir()} == {".nbi", ".nbc"}


def test_the_key_holds_every_module_that_a_kernel_can_reach():
    sources = kernel_sources(PACKAGE)
    for path in PACKAGE.rglob("*.py"):
        name = ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts)
        keyed = name.removesuffix(".__init__") in sources
        for node in ast.walk(ast.parse(path.read_bytes())):
            # The key follows `from sm_robust... import`, and no other form.
            if isinstance(node, ast.Import) and keyed:
                assert not any(alias.name.startswith("sm_robust") for alias in node.names), name
            elif isinstance(node, ast.ImportFrom):
                assert not node.level, name
                imported = {node.module, *(f"{node.module}.{alias.name}" for alias in node.names)}
                assert keyed or "sm_robust.kernels.compiled" not in imported, name
                assert not keyed or node.module in sources or "sm_robust" not in node.module, name


def test_a_fit_runs_with_the_jit_disabled():
    code = (
        "import sm_robust as smr; stars = smr.datasets.load('stars')\n"
        "for method in 'mm', 'lts':\n"
        "    fit = smr.rlm('light ~ temperature', stars, method=method).fit()\n"
        "    print(fit.params.iloc[1])"
    )
    slopes = run(PACKAGE.parent, code, NUMBA_DISABLE_JIT="1", PYTHONWARNINGS="error:overflow")
    assert [float(slope) for slope in slopes] == pytest.approx([2.25, 3.05], abs=0.01)
