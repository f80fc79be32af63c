"""Finished runs on disk. A file is named for the run's key, and holds a record of what it read."""

import dataclasses
import json
import logging
import os
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from fbgym.arrays import Floats, Ints
from fbgym.datasets.cache import content_key
from fbgym.envs.metrics import Metric, Totals, is_built_in
from fbgym.errors import DataError
from fbgym.execution.inputs import Inputs, Present
from fbgym.execution.jobs import Run
from fbgym.execution.settings import plain
from fbgym.files import PathLike, atomically

FORMAT = 2
_UNRECORDED = Inputs(unknown="has no record of what it read")

log = logging.getLogger(__name__)


class Store:
    """It serves the runs that the folder held when it was opened. None is ever replaced."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._paths = defaultdict(list)
        for path in sorted(folder.glob("*-*.npz")):
            self._paths[path.name.partition("-")[0]].append(path)

    def get(self, key: str, present: Present) -> Run | None:
        """A run under this key whose inputs are all as they are now."""
        for path in self._paths.get(key, ()):
            try:
                if present.holds(_read_inputs(path)):
                    return read_run(path)
            except (DataError, OSError) as error:
                log.warning("%s It will be run again.", error)
        return None

    def put(self, key: str, run: Run, inputs: Inputs) -> Run:
        """The run with its path. A full disk costs it its place in the store, and nothing else."""
        version = content_key([repr((sorted(inputs), run.actions_digest())).encode()])[:12]
        path = self._folder / f"{key}-{version}.npz"
        try:
            write_run(run, path, inputs)
        except OSError as error:
            log.warning("Could not store seed %d of %s: %s", run.seed, run.agent, error)
            return run
        return dataclasses.replace(run, path=path)


def write_run(run: Run, path: Path, inputs: Inputs | None = None) -> None:
    arrays: dict[str, Any] = {
        name: value for name, value in vars(run).items() if isinstance(value, np.ndarray)
    }
    fields = {name: value for name, value in vars(run).items() if name not in (*arrays, "path")}
    fields["metric"] = {"name": run.metric.name, "higher_is_better": run.metric.higher_is_better}
    if not is_built_in(run.metric):  # its formula is the user's code, so its values are kept
        fields["metric"] = {
            key: value for key, value in vars(run.metric).items() if key != "formula"
        }
        totals = np.vstack([run.checkpoints, np.diff(run.windows, axis=0, prepend=0)])
        arrays["scored_totals"] = np.column_stack([totals, run.metric.score(totals)])
    header = {"format": FORMAT, "steps": run.steps, **plain(fields)}
    arrays |= {"header": _encoded(header), "inputs": _encoded(vars(inputs or _UNRECORDED))}
    with atomically(path) as draft, draft.open("wb") as file:
        np.savez_compressed(file, **arrays)
        file.flush()
        os.fsync(file.fileno())


def read_run(path: PathLike, actions: bool = True) -> Run:
    """Open a stored run, of any format up to this release's.

    Without `actions` it opens faster and takes less memory, and each step's row of them is empty.
    """
    with _opened(Path(path)) as stored:
        fields = _decoded(stored["header"])
        if (version := fields.pop("format")) not in range(1, FORMAT + 1):
            raise ValueError(f"its format is {version}, and this fbgym reads up to {FORMAT}")
        steps = fields.pop("steps", None)
        if not actions and steps is not None:
            fields["actions"] = np.empty((steps, 0), np.uint8)
        arrays = {name: stored[name] for name in {*stored.files} - {*fields, "header", "inputs"}}
        if version == 1:
            arrays["checkpoints"] = arrays.pop("marks")
        if "scored_totals" in arrays:
            fields["metric"]["formula"] = partial(_look_up, arrays.pop("scored_totals"))
        fields |= {"metric": Metric(**fields["metric"]), "notes": tuple(fields["notes"])}
        return Run(**fields, **arrays, path=Path(path))


def _read_inputs(path: Path) -> Inputs:
    with _opened(path) as stored:
        return Inputs(**_decoded(stored["inputs"]))


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    with path.open("rb") as file:
        try:
            yield np.lib.npyio.NpzFile(file, allow_pickle=False)
        except (EOFError, KeyError, TypeError, ValueError, zipfile.BadZipFile, zlib.error) as error:
            raise DataError(f"Cannot read the stored run {path}: {error}.") from error


def _encoded(fields: dict[str, Any]) -> Ints:
    return np.frombuffer(json.dumps(fields).encode(), np.uint8)


def _decoded(array: Ints) -> dict[str, Any]:
    return dict(json.loads(array.tobytes()))


def _look_up(scored_totals: Floats, totals: Totals) -> Floats:
    """The scores that a user's metric gave when the run was stored; NaN for any other totals."""
    known = {repr(row[:-1]): row[-1] for row in scored_totals.tolist()}
    rows = np.stack(totals, axis=-1)
    scores = [known.get(repr(row), np.nan) for row in rows.reshape(-1, len(totals)).tolist()]
    return np.reshape(scores, rows.shape[:-1])
