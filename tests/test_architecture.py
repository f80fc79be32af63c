"""Rules that keep the package light and its compiled code fresh."""

import ast
import graphlib
import os
import pkgutil
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest
from numba.extending import is_jitted

import fbgym
import fbgym_agents

LAYERS = [
    "tables",
    "datasets",
    "envs",
    "execution",
    "wrappers",
    "experiments",
    "offline",
    "report",
    "leaderboard",
    "results",
    "reproduction",
    "cli",
]
HEAVY = {"matplotlib", "numba", "pandas", "pydantic", "scipy", "sklearn"}


def python(code, **environment):
    done = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, env=os.environ | environment
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def layer(module):
    part = [*module.split("."), ""][1]
    return LAYERS.index(part) if part in LAYERS else -1


def imported_by(path):
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{path} has a relative import"
            for alias in node.names:
                yield from (node.module, f"{node.module}.{alias.name}")


def test_imports_run_one_way():
    root = Path(fbgym.__file__).parent
    imports = {
        ".".join(path.relative_to(root.parent).with_suffix("").parts): set(imported_by(path))
        for path in set(root.rglob("*.py")) - {root / "__init__.py", root / "__main__.py"}
    }
    del imports["fbgym.report.markdown"]  # it only keeps a documented name at its address
    for own, names in imports.items():
        for name in names:
            assert not name.startswith("fbgym_agents"), own
            assert not name.startswith("fbgym.") or layer(name) <= layer(own), (own, name)
    graphlib.TopologicalSorter(imports).prepare()  # raises on a cycle


@pytest.mark.parametrize("module", ["fbgym", "fbgym.cli.app"])
def test_importing_loads_nothing_heavy(module):
    assert not HEAVY & set(python(f"import sys, {module}; print(*sys.modules)").split())


def modules_of(package):
    """But for those that need an extra which is not installed."""
    for found in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
        try:
            if not found.name.endswith("__main__"):
                yield import_module(found.name)
        except ModuleNotFoundError as error:
            if error.name not in ("torch", "vowpalwabbit"):
                raise


def test_kernels_call_only_kernels_of_their_own_file():
    kernels = [
        value.py_func
        for module in (*modules_of(fbgym), *modules_of(fbgym_agents))
        for value in vars(module).values()
        if is_jitted(value)
    ]
    assert len(kernels) > 20
    for kernel in kernels:
        for callee in filter(is_jitted, map(kernel.__globals__.get, kernel.__code__.co_names)):
            assert callee.py_func.__module__ == kernel.__module__, (kernel, callee)


def test_kernels_work_where_no_cache_folder_is_writable():
    # This locator serves notebooks only, so numba finds nowhere to cache.
    code = """
import fbgym, fbgym_agents.choice
print(fbgym.evaluate("random", "SyntheticFactor-v0", 1, env_kwargs={"horizon": 7})["steps"][0])
print(fbgym_agents.choice._best.stats.cache_path)
"""
    assert python(code, NUMBA_CACHE_LOCATOR_CLASSES="IPythonCacheLocator").split() == ["7", "None"]
