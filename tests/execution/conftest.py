import sys

import gymnasium as gym
import pytest

from fbgym.execution import executor


@pytest.fixture(autouse=True)
def _forget_the_tests_modules(monkeypatch, tmp_path):
    monkeypatch.setattr(sys, "path", sys.path.copy())
    registered = set(gym.registry)
    yield
    for name in set(gym.registry) - registered:
        del gym.registry[name]
    for name, module in list(sys.modules.items()):
        places = vars(module).get("__file__"), *vars(module).get("__path__", ())
        if any(str(place).startswith(str(tmp_path)) for place in places):
            del sys.modules[name]


@pytest.fixture
def project(tmp_path, monkeypatch):
    """Works in an empty folder that is on the path. Call it with files to write, by their names."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def write(files):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)

    return write


@pytest.fixture
def no_forks(monkeypatch):
    """As on macOS, or after JAX is imported."""
    monkeypatch.setattr(executor, "can_fork", lambda: False)
