"""A folder of leaderboards: every submission in it, read and checked."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from fbgym.errors import DataError
from fbgym.leaderboard.record import Rerun, file_hash, read_record
from fbgym.leaderboard.submission import Submission, place_of
from fbgym.leaderboard.verify import faults_of

RECORD = "reruns.json"
SCHEMA = "schema/submission-2.json"
SITE = "site"


@dataclass(frozen=True)
class SubmissionFile:
    path: Path
    sha256: str
    submission: Submission
    rerun: Rerun | None = None


def submission_files(folder: Path) -> list[Path]:
    """All that lies in `submissions`, and any JSON file that was put beside it by mistake."""

    def counts(path: Path) -> bool:
        top = path.relative_to(folder).parts[0]
        stray = path.suffix.lower() == ".json" and top not in (RECORD, "schema", SITE)
        litter = path.name in (".DS_Store", ".gitkeep") or path.suffix == ".draft"
        return (top == "submissions" or stray) and not path.is_dir() and not litter

    return sorted(filter(counts, folder.rglob("*")))


def files_at(path: Path) -> dict[Path, Path | None]:
    """The submissions at a path, each with the folder of boards that it lies in, if any."""
    files = submission_files(path) if path.is_dir() else [path]
    if (path / "submissions").is_dir():
        return dict.fromkeys(files, path)
    return {file: _boards_above(file) for file in files}


def check_files(files: Mapping[Path, Path | None]) -> tuple[list[SubmissionFile], list[str]]:
    """The submissions that pass, and a line for each fault of the others. See `files_at`."""
    passed, faults = [], []
    for path, folder in files.items():
        try:
            file = SubmissionFile(path, file_hash(path), Submission.read(path))
        except (DataError, OSError) as error:
            faults.append(str(error))
            continue
        if found := faults_of(file.submission) or list(_misplaced(file, folder)):
            faults += [f"{path}: {fault}" for fault in found]
        else:
            passed.append(file)
    return passed, [*faults, *_other_logs(passed)]


def read_boards(folder: Path) -> dict[str, list[SubmissionFile]]:
    """Each board's entries with their reruns. One bad file is an error, never a gap."""
    passed, faults = check_files(dict.fromkeys(submission_files(folder), folder))
    reruns = {row.sha256: row.rerun for row in read_record(folder / RECORD)}
    boards = defaultdict(list)
    for file in passed:
        env_id, rerun = file.submission.environment.id, reruns.get(file.sha256)
        if rerun and rerun.faults:
            faults.append(f"{file.path}: Its last rerun failed. {rerun.faults[0]}")
        boards[env_id].append(replace(file, rerun=rerun))
    if faults:
        raise DataError("\n".join(["Mend or remove these submissions:", *faults]))
    return dict(boards)


def _boards_above(file: Path) -> Path | None:
    parents = file.absolute().parents[:2]
    return next((each.parent for each in parents if each.name == "submissions"), None)


def _misplaced(file: SubmissionFile, folder: Path | None) -> Iterator[str]:
    """A file's place follows from its name and author, so nobody is on a board twice."""
    if folder is not None:
        place = place_of(file.submission.environment.id, file.submission.entry, folder)
        if place.absolute() != file.path.absolute():
            yield f"It belongs at {place}."


def _other_logs(passed: Sequence[SubmissionFile]) -> Iterator[str]:
    """Where no fingerprint is pinned, a board's entries must at least share one."""
    first: dict[str, SubmissionFile] = {}
    for file in passed:
        environment = file.submission.environment
        other = first.setdefault(environment.id, file)
        if not environment.plays_as(other.submission.environment):
            yield f"{file.path} and {other.path} were run on different data."
