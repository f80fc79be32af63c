"""Numbers and names as they are shown to people."""

import math
from pathlib import Path

import pandas as pd

from fbgym.evaluation.statistics import Estimate
from fbgym.files import atomically


def digits_for(scale: float) -> int:
    """Decimal places that suit scores of this size."""
    return 0 if scale >= 1000 else 1 if scale >= 100 else 2 if scale >= 3 else 3


def number(value: float, digits: int, sign: str = "") -> str:
    return f"{value:{sign},.{digits}f}" if math.isfinite(value) else "n/a"


def interval(estimate: Estimate, digits: int, sign: str = "") -> str:
    if not math.isfinite(estimate.low):
        return "n/a"
    return f"{number(estimate.low, digits, sign)} to {number(estimate.high, digits, sign)}"


def write_csv(table: pd.DataFrame, path: Path) -> None:
    """Write a table in which no text can be taken for a formula by a spreadsheet."""
    with atomically(path) as draft:
        table.map(_inert).to_csv(draft, index=False)


def _inert(cell: object) -> object:
    risky = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{cell}" if risky else cell
