"""All that a comparison found, and the one file that keeps it."""

import json
import math
import zipfile
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np

from fbgym.envs.metrics import Totals
from fbgym.errors import DataError
from fbgym.execution.jobs import Failure
from fbgym.experiments.summary import Summary
from fbgym.files import atomically

RUNS = "runs"  # the folder of stored runs, within that of the results
RECORD = "results.npz"
FORMAT = 1
_ARRAYS = "values", "normalised", "curve", "windows"


@dataclass(frozen=True)
class FailedRun(Failure):
    task: str = ""

    def __str__(self) -> str:
        return f"{self.task}: {super().__str__()}"


@dataclass(frozen=True, repr=False, eq=False)
class Record:
    summaries: Sequence[Summary]
    tasks: Sequence[str]  # the labels of a table's columns
    agents: Sequence[str]  # and of its rows
    seeds: Sequence[int] = ()  # those asked for; if unknown, all that any agent has on a task
    failures: Sequence[FailedRun] = ()
    remarks: Sequence[str] = ()  # on how the runs came about, such as the tuning budgets


def write_record(record: Record, folder: Path) -> None:
    """A JSON header, and the runs' arrays end to end. It needs no stored run and no code."""
    header = {each.name: getattr(record, each.name) for each in fields(Record)}
    header |= {"seeds": list(record.seeds), "failures": list(map(vars, record.failures))}
    header["summaries"] = [
        vars(run) | {name: getattr(run, name).shape for name in _ARRAYS} for run in record.summaries
    ]
    text = json.dumps({"format": FORMAT, **header}).encode()
    numbers = [getattr(run, name).ravel() for run in record.summaries for name in _ARRAYS]
    with atomically(folder / RECORD) as draft, draft.open("wb") as file:
        np.savez(file, header=np.frombuffer(text, np.uint8), numbers=np.concatenate([[], *numbers]))


def read_record(folder: Path) -> dict[str, Any]:
    """The fields of a `Record`."""
    path = folder / RECORD
    try:
        with path.open("rb") as file, np.load(file, allow_pickle=False) as arrays:
            header: dict[str, Any] = json.loads(arrays["header"].tobytes())
            numbers, start = arrays["numbers"], 0
        if (version := header.pop("format")) != FORMAT:
            raise ValueError(f"its format is {version}, and this fbgym reads {FORMAT}")
        for run in header["summaries"]:
            run["totals"] = Totals(*run["totals"])
            for name in _ARRAYS:
                end = start + math.prod(run[name])
                run[name], start = numbers[start:end].reshape(run[name]), end
        header["summaries"] = [Summary(**run) for run in header["summaries"]]
        header["failures"] = [FailedRun(**failure) for failure in header["failures"]]
        return vars(Record(**header))
    except (EOFError, KeyError, TypeError, ValueError, zipfile.BadZipFile, zlib.error) as error:
        raise DataError(
            f"Cannot read {path}: {error}. The same comparison writes it again, and "
            f"load_results({str(folder / RUNS)!r}) opens the stored runs."
        ) from error
