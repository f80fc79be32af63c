"""Finished runs on disk, each under a key made of all that decides it."""

import dataclasses
import hashlib
import json
import logging
import os
import zipfile
import zlib
from collections.abc import Mapping
from importlib import metadata
from pathlib import Path
from typing import Any

import joblib
import numpy as np

from fbgym.envs.fingerprint import fingerprint
from fbgym.envs.source import Metric
from fbgym.errors import DataError
from fbgym.execution.jobs import Job, Run
from fbgym.files import PathLike, atomically

FORMAT = 1
_ARRAYS = ("actions", "marks", "windows")

log = logging.getLogger(__name__)


class Store:
    def __init__(self, folder: PathLike) -> None:
        self._folder = Path(folder)
        self._task_keys: dict[str, str] = {}
        self._sought: set[Path] = set()

    def path_of(self, job: Job) -> Path:
        """`job.code` must be set."""
        task = job.task
        if task.token not in self._task_keys:
            rounds = fingerprint(task.make(0))
            arguments = {key: value for key, value in task.env_kwargs.items() if key != "data_dir"}
            parts = [metadata.version("fbgym"), task.env_id, rounds.integers, rounds.floats]
            self._task_keys[task.token] = _key([*parts, _contents(arguments)])
        key = _key([self._task_keys[task.token], job.code, _contents(job.config.params), job.seed])
        return self._folder / f"{key}.npz"

    def get(self, job: Job) -> Run | None:
        path = self.path_of(job)
        self._sought.add(path)
        try:
            run = read_run(path)
        except (FileNotFoundError, NotADirectoryError):
            return None
        except DataError as error:
            log.warning("%s It will be run again.", error)
            return None
        return dataclasses.replace(run, agent=job.config.label)

    def put(self, job: Job, run: Run) -> None:
        """After `get`. A full disk costs this run its place in the store, and nothing else."""
        try:
            # If a file that a setting names has changed since, the run may have read either text.
            if (path := self.path_of(job)) in self._sought:
                write_run(run, path)
        except OSError as error:
            log.warning("Could not store seed %d of %s: %s", run.seed, run.agent, error)


def write_run(run: Run, path: Path) -> None:
    fields = dataclasses.asdict(run)
    arrays = {name: fields.pop(name) for name in _ARRAYS}
    header = json.dumps({"format": FORMAT, **fields}, default=plain).encode()
    with atomically(path) as draft, draft.open("wb") as file:
        np.savez_compressed(file, header=np.frombuffer(header, np.uint8), **arrays)
        file.flush()
        os.fsync(file.fileno())


def read_run(path: PathLike) -> Run:
    """Open a stored run."""
    with Path(path).open("rb") as file:
        try:
            stored = dict(np.load(file, allow_pickle=False))
            fields = json.loads(stored["header"].tobytes())
            if (version := fields.pop("format")) != FORMAT:
                raise ValueError(f"its format is {version}, and this fbgym reads {FORMAT}")
            fields |= {"metric": Metric(**fields["metric"]), "notes": tuple(fields["notes"])}
            return Run(**fields, **{name: stored[name] for name in _ARRAYS})
        except (EOFError, KeyError, TypeError, ValueError, zipfile.BadZipFile, zlib.error) as error:
            raise DataError(f"Cannot read the stored run {path}: {error}.") from error


def plain(value: Any) -> Any:
    """For JSON: NumPy's numbers as Python's, and anything larger by its type and hash."""
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    return f"<{type(value).__name__} {joblib.hash(value, 'sha1')}>"


def _contents(settings: Mapping[str, Any]) -> dict[str, Any]:
    """The settings, with the hash of each file that one of them names."""
    contents = dict(settings)
    for name, value in settings.items():
        if not isinstance(value, str | os.PathLike):
            continue
        # Unlike pathlib, os.path takes any text: one that is too long, or names no user.
        if os.path.isfile(path := os.path.expanduser(value)):  # noqa: PTH111, PTH113
            with Path(path).open("rb") as file:
                contents[name] = [value, hashlib.file_digest(file, "sha256").hexdigest()]
    return contents


def _key(parts: list[Any]) -> str:
    text = json.dumps(parts, default=plain, sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:32]
