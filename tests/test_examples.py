import re
import runpy
from importlib.util import find_spec
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parent.parent / "agents" / "examples"
NEEDS = {
    "plain_gym": "gymnasium",
    "stable_baselines": "stable_baselines3",
    "tianshou_dqn": "tianshou",
    "torchrl_dqn": "torchrl",
}


@pytest.mark.parametrize("name", NEEDS)
def test_the_example_learns(name, capsys):
    if find_spec(NEEDS[name]) is None:
        pytest.skip(f"needs {NEEDS[name]}, which is no part of the default install")
    runpy.run_path(str(EXAMPLES / f"{name}.py"), run_name="__main__")
    before, after = map(float, re.findall(r": ([\d.]+)$", capsys.readouterr().out, re.MULTILINE))
    assert after < before / 2
