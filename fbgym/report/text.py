"""Numbers as they are shown to people, and the files that hold them."""

import json
import math
from pathlib import Path

import pandas as pd

from fbgym.errors import SettingError
from fbgym.execution.settings import plain
from fbgym.experiments.statistics import Estimate
from fbgym.files import atomically


def digits_for(scale: float) -> int:
    """Decimal places that suit scores of this size."""
    return 0 if scale >= 1000 else 1 if scale >= 100 else 2 if scale >= 3 else 3


def number(value: float, digits: int, sign: str = "") -> str:
    return f"{value:{sign},.{digits}f}" if math.isfinite(value) else "n/a"


def interval(estimate: Estimate, digits: int) -> str:
    if not math.isfinite(estimate.low):
        return "n/a"
    return f"{number(estimate.low, digits)} to {number(estimate.high, digits)}"


def write_csv(table: pd.DataFrame, path: Path) -> None:
    """Settings are written as JSON, and no text can be taken for a formula by a spreadsheet."""
    with atomically(path) as draft:
        table.map(_inert).to_csv(draft, index=False)


def _inert(cell: object) -> object:
    if isinstance(cell, dict):
        return json.dumps(cell, default=plain)
    risky = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{cell}" if risky else cell


def check_made_by(command: str, path: Path) -> None:
    """Refuse to overwrite a Markdown file whose first line does not name the command."""
    if path.exists() and not path.read_bytes().startswith(f"<!-- Made by `{command}`".encode()):
        raise SettingError(
            f"{path} was not made by `{command}`, which would overwrite it. "
            "Move it, or name another folder."
        )
