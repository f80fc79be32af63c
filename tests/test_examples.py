import re
import runpy
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parent.parent / "agents" / "examples"


@pytest.mark.parametrize("name", ["plain_gym", "stable_baselines"])
def test_the_example_learns(name, capsys):
    if name == "stable_baselines":
        pytest.importorskip("stable_baselines3", reason="PyTorch is no part of the default install")
    runpy.run_path(str(EXAMPLES / f"{name}.py"), run_name="__main__")
    before, after = map(float, re.findall(r": ([\d.]+)$", capsys.readouterr().out, re.MULTILINE))
    assert after < before / 2
