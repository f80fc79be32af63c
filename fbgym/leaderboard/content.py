"""The parts of a page. All their text is plain, and Markdown and HTML each escape it."""

import json
import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from fbgym.experiments.budgets import DEFAULTS_EFFORT, saw_test_half
from fbgym.experiments.ranking import Standing
from fbgym.leaderboard.boards import SEEDS, Board
from fbgym.leaderboard.folder import SubmissionFile
from fbgym.leaderboard.references import reference_of
from fbgym.leaderboard.submission import Code, Entry, Submission, slug_of
from fbgym.registry import is_built_in
from fbgym.report.table import Cell, Table
from fbgym.report.text import number

AGENT_PAGE = "agent-"  # how the name of an entry's page starts
_ABILITIES = {
    "content": "the use of item features",
    "graph": "the use of a graph",
    "late feedback": "coping with late feedback",
}


@dataclass(frozen=True)
class Section:
    title: str
    paragraphs: Sequence[str] = ()
    table: Table | None = None
    numbers: pd.DataFrame | None = None  # for the table's CSV, where its text would not do
    commands: Sequence[str] = ()
    drawn: Sequence[Standing] = ()  # on the site, as figures

    @property
    def slug(self) -> str:
        return "-".join(re.findall(r"[a-z0-9]+", self.title.lower()))


@dataclass(frozen=True)
class Page:
    name: str  # of its files; the front page has none
    title: str
    paragraphs: Sequence[str]
    sections: Sequence[Section]
    findings: Sequence[str] = ()  # of the audit, which stand out at the top
    is_flawed: bool = False


def agent_cell(label: str, entry: Entry) -> Cell:
    return Cell(label, page=AGENT_PAGE + slug_of(entry))


def file_cell(text: str, file: SubmissionFile) -> Cell:
    return Cell(text, file="/".join(file.path.parts[-3:]))


def audit_text(board: Board) -> str:
    """The audit's verdict in a few words."""
    if (reference := reference_of(board)) is None:
        return "not audited: the maintainers lack the data"
    rewarded = [_ABILITIES.get(name, name) for name, holds in reference.verdicts.items() if holds]
    said = ["leaks"] * reference.leaks or ["no leak found"]
    said += [f"rewards {', '.join(rewarded)}"] * bool(rewarded)
    said += [f"cannot measure {_ABILITIES.get(name, name)}" for name in reference.shortcomings]
    return "; ".join(said)


def size_text(board: Board) -> str:
    if (reference := reference_of(board)) is None:
        return board.whole_log.needs if board.whole_log else ""
    return (
        f"{reference.n_users:,} users, {reference.environment.n_items:,} items, "
        f"{reference.limits[0].rounds:,} scored rounds of up to {reference.n_candidates} candidates"
    )


def tuning_text(submission: Submission) -> str:
    """The runs spent on one board, and beside them the effort behind the agent's defaults."""
    entry = submission.entry
    effort = entry.tuning.defaults or DEFAULTS_EFFORT.get(entry.code.agent)
    if not (effort or is_built_in(entry.code.agent)):
        effort = "not declared"
    runs = f"{entry.tuning.runs:,}" + " declared" * (entry.tuning.source == "declared")
    seen = ", which saw test clicks" * saw_test_half(entry.code.agent, submission.environment.id)
    return runs + f"; defaults: {effort}{seen}" * bool(effort)


def settings_text(submission: Submission) -> str:
    settings = submission.entry.params if submission.settings is None else submission.settings
    listed = ", ".join(f"{name}={_json(value)}" for name, value in settings.items())
    if submission.settings is not None:
        return listed or "it has no settings"
    return (
        f"{listed}; others at their defaults (not recorded)"
        if listed
        else "defaults (not recorded)"
    )


def rerun_text(file: SubmissionFile, digits: int) -> str:
    rerun = file.rerun
    if rerun is None or rerun.score is None or rerun.fresh_score is None:
        return "not yet"
    again = "identical" if rerun.repeated == len(SEEDS) else number(rerun.score, digits)
    other = "" if rerun.same_code else " (other code)"
    return f"{again}; {number(rerun.fresh_score, digits)} on new seeds{other}"


def origin_cell(code: Code) -> Cell:
    text = code.package or "unpublished"
    if code.commit:
        text = code.commit[:10] + ("" if code.clean else " with changes")
    return Cell(text, url=code.url)


def repeat_command(submission: Submission) -> str:
    """Each word is quoted, so that a submitter's text stays text in a shell."""
    entry, environment = submission.entry, submission.environment
    words = ["fbgym", "compare", environment.id, "--seeds", str(len(SEEDS))]
    words.append(f"--agent={entry.code.agent}")
    words += [f"--param={entry.code.agent}.{n}={_json(value)}" for n, value in entry.params.items()]
    words += [f"--env-param={name}={_json(value)}" for name, value in environment.kwargs.items()]
    return shlex.join(words)


def submit_command(board: str) -> str:
    return (
        f'fbgym submit {board} --agent my_agent.py:MyAgent --author "Your Name" --tuned '
        '--tuning-runs 0 --defaults-effort "about 50 runs"'
    )


def _json(value: object) -> str:
    return json.dumps(value, separators=(",", ":"))
