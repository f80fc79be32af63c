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
    if 0 < scale < 0.1:
        return min(2 - math.floor(math.log10(scale)), 12)  # three significant digits
    return 0 if scale >= 1000 else 1 if scale >= 100 else 2 if scale >= 3 else 3


def number(value: float, digits: int, sign: str = "") -> str:
    return f"{value:{sign}z,.{digits}f}" if math.isfinite(value) else "n/a"


def interval(estimate: Estimate, digits: int) -> str:
    if not math.isfinite(estimate.low):
        return "n/a"
    return f"{number(estimate.low, digits)} to {number(estimate.high, digits)}"


def plus_minus(estimate: Estimate, digits: int, sign: str = "") -> str:
    """The mean, with half the width of its interval if it has one."""
    mean, width = number(estimate.mean, digits, sign), (estimate.high - estimate.low) / 2
    return f"{mean} ± {number(width, digits)}" if math.isfinite(width) else mean


def with_interval(estimate: Estimate, digits: int) -> str:
    ends = f" ({interval(estimate, digits)})" * math.isfinite(estimate.low)
    return number(estimate.mean, digits) + ends


def write_text(path: Path, text: str) -> None:
    with atomically(path) as draft:
        draft.write_bytes(text.encode())


def csv_text(table: pd.DataFrame) -> str:
    """Settings are written as JSON, and no text can be taken for a formula by a spreadsheet."""
    inert = table.rename(columns=_inert)
    for name in inert.select_dtypes(exclude=["number", "bool"]):
        inert[name] = inert[name].map(_inert)
    return inert.to_csv(index=False, lineterminator="\n")


def write_csv(table: pd.DataFrame, path: Path) -> None:
    write_text(path, csv_text(table))


def _inert(cell: object) -> object:
    if isinstance(cell, dict | list):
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
