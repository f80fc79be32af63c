"""The maintainers' record of reruns, kept apart from what submitters write."""

import hashlib
from pathlib import Path
from typing import ClassVar, Literal

from fbgym.leaderboard.documents import Document, Part
from fbgym.leaderboard.submission import Count, Date, Digest


class Rerun(Part):
    date: Date
    faults: list[str]
    same_code: bool  # whether the agent's files were those submitted
    repeated: Count = 0  # seeds on which every action was as recorded
    score: float | None = None
    fresh_score: float | None = None
    fresh_seeds: list[int]


class Row(Part):
    file: str  # for the reader; it is the hash that binds
    sha256: Digest
    rerun: Rerun


class Record(Document):
    kind: ClassVar[str] = "record of reruns"
    most_bytes: ClassVar[int] = 100_000_000

    format: Literal[1] = 1
    reruns: list[Row]


def file_hash(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def read_record(path: Path) -> list[Row]:
    return Record.read(path).reruns if path.exists() else []


def add_rerun(path: Path, submission: Path, sha256: str, rerun: Rerun) -> None:
    """Earlier reruns stay in the record, and a file's latest is the one that counts."""
    row = Row(file="/".join(submission.resolve().parts[-2:]), sha256=sha256, rerun=rerun)
    Record(reruns=[*read_record(path), row]).write(path)
