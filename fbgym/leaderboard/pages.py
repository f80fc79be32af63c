"""What the leaderboards' pages say, as plain text that Markdown and HTML both escape."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from fbgym.experiments.statistics import Estimate
from fbgym.leaderboard.boards import BOARDS, SEEDS, Board
from fbgym.leaderboard.folder import read_boards
from fbgym.leaderboard.ranking import Place, counted_boards, overall, places
from fbgym.leaderboard.record import Rerun
from fbgym.leaderboard.references import Reference, reference_of
from fbgym.leaderboard.submission import Code, Entry
from fbgym.report.table import Cell, Table, cells
from fbgym.report.text import digits_for, interval, number


@dataclass(frozen=True)
class Page:
    name: str  # of its files; the front page has none
    title: str
    paragraphs: Sequence[str]
    tables: Sequence[Table]
    places: Sequence[Place] = ()


def read_pages(folder: Path) -> list[Page]:
    """The front page, then each board's."""
    ranked = read_places(folder)
    boards = (_board_page(board, ranked[env_id], folder) for env_id, board in BOARDS.items())
    return [_front_page(ranked), *boards]


def read_places(folder: Path) -> dict[str, list[Place]]:
    entries = read_boards(folder)
    return {env_id: places(entries.get(env_id, [])) for env_id in BOARDS}


def short_overall_table(ranked: Mapping[str, Sequence[Place]]) -> Table:
    """Only the ranked entries. An author is named only to tell namesakes apart."""
    standings = [each for each in overall(ranked) if each.rank is not None]
    names = Counter(each.name for each in standings)
    rows = [
        cells(
            rank,
            each.name + f" ({each.author})" * (names[each.name] > 1),
            f"{each.wins:.1%}",
            f"{each.first_places} of {len(each.ranks)}",
        )
        for rank, each in zip(_ranks([each.rank for each in standings]), standings, strict=True)
    ]
    columns = ["Rank", "Agent", "Wins", "First places"]
    return Table("Overall", columns, rows, numeric=columns[2:])


def _front_page(ranked: Mapping[str, Sequence[Place]]) -> Page:
    rows = []
    for env_id, board in BOARDS.items():
        own = ranked[env_id]
        leaders = [place.filed.submission.entry.name for place in own if place.rank == 1]
        more = f" and {len(leaders) - 3} more" * (len(leaders) > 3)
        empty = f"empty: needs {board.whole_log.needs}" if board.whole_log else "empty"
        reruns = sum(place.filed.rerun is not None for place in own)
        first = ", ".join(leaders[:3]) + more or empty
        rows.append([Cell(env_id, page=env_id), *cells(first, len(own), reruns, board.metric.name)])
    columns = ["Board", "First place", "Entries", "Rerun", "Score"]
    boards = Table("Boards", columns, rows, numeric=["Entries", "Rerun"])
    lead = (
        f"Each board fixes an environment, its arguments and {len(SEEDS)} seeds, so every entry "
        "meets the same rounds. These pages are made from the submissions by fbgym leaderboard."
    )
    tables = [_overall_table(ranked), boards] if counted_boards(ranked) else [boards]
    return Page("", "fbgym leaderboards", [lead], tables)


def _overall_table(ranked: Mapping[str, Sequence[Place]]) -> Table:
    n_boards, standings = len(counted_boards(ranked)), overall(ranked)
    rows = [
        cells(
            rank,
            each.name,
            f"{each.wins:.1%}",
            each.first_places,
            f"{len(each.ranks)} of {n_boards}",
            each.author,
        )
        for rank, each in zip(_ranks([each.rank for each in standings]), standings, strict=True)
    ]
    columns = ["Rank", "Agent", "Wins", "First places", "Boards", "Author"]
    note = (
        "Wins is the share of rivals that an entry beats on a board, with a tie as half, averaged "
        "over its boards; cold and warm starts share one vote with their parent. A board counts if "
        "it has two entries and everybody can run it. Only entries on all of them are ranked."
    )
    return Table("Overall", columns, rows, note, columns[2:5])


def _board_page(board: Board, ranked: Sequence[Place], folder: Path) -> Page:
    arguments = ", ".join(f"{name}={value}" for name, value in board.env_kwargs.items())
    said = [
        f"{board.summary}. The score is {board.metric.name} ({board.metric.direction}), on seeds "
        f"{SEEDS[0]} to {SEEDS[-1]}, with {arguments or 'the default arguments'}."
    ]
    if not ranked:
        waits = board.whole_log and f" until someone who has {board.whole_log.needs} submits"
        said.append(f"This board is empty{waits or ''}.")
    reference = reference_of(board)
    if reference is None:
        said.append(
            "The maintainers do not have this log, so no fingerprint is pinned. Verification "
            "checks the arguments, that the numbers of rounds and items fit the published log, "
            "and that all entries share one fingerprint. That it is the real log rests on the "
            "submitters' word."
        )
    scale = [place.score.mean for place in ranked[:1]] or [
        probe.score for probe in (reference.probes[:1] if reference else [])
    ]
    digits = digits_for(max(scale, default=0))
    tables = [_standings_table(board, ranked, digits)] if ranked else []
    tables += [_probes_table(reference, digits)] if reference else []
    tables += [_details_table(ranked, folder)] if ranked else []
    return Page(board.env_id, board.env_id, said, tables, ranked)


def _standings_table(board: Board, ranked: Sequence[Place], digits: int) -> Table:
    rows = []
    for rank, place in zip(_ranks([place.rank for place in ranked]), ranked, strict=True):
        submission, entry = place.filed.submission, place.filed.submission.entry
        rows.append(
            cells(
                rank,
                entry.name,
                number(place.score.mean, digits),
                interval(place.score, digits),
                number(float(f"{submission.speed:.3g}"), 0),
                f"{entry.tuning.runs:,}" + " declared" * (entry.tuning.source == "declared"),
                _rerun(place.filed.rerun, digits),
                entry.author,
            )
        )
    columns = ["Rank", "Agent", "Score", "95% interval", "Rounds/s", "Tuning runs", "Rerun"]
    note = (
        f"Intervals are over {'stretches of the log' if board.whole_log else 'seeds'}. An entry "
        "shares a rank (=) when its paired difference from that rank's leader is not significant "
        "at 5%. Speed is on the submitter's hardware. A rerun is exact if every action repeated; "
        "otherwise it shows the maintainers' score. Fresh is their score on new seeds."
    )
    return Table("Standings", [*columns, "Author"], rows, note, columns[2:6])


def _probes_table(reference: Reference, digits: int) -> Table:
    rows, judged = [], reference.probe_seeds > 1  # one world cannot tell a leak from luck
    for probe in reference.probes:
        low, high = np.array([probe.low, probe.high], dtype=np.float64).tolist()
        span = interval(Estimate(probe.score, low, high), digits)
        blind = ("LEAK" if probe.leak else "no leak") if judged else "reads no reward"
        verdict = "reads the truth" if probe.reads_truth else blind
        rows.append(cells(probe.name, number(probe.score, digits), span, verdict))
    seeds = "the board's seeds"
    if reference.probe_seeds < len(SEEDS):
        seeds = f"only {reference.probe_seeds} of the board's {len(SEEDS)} seeds"
    note = " ".join([f"The probes of fbgym audit, on {seeds}.", *reference.findings * judged])
    columns = ["Probe", "Score", "95% interval", "Verdict"]
    return Table("Reference rows", columns, rows, note, columns[1:3])


def _details_table(ranked: Sequence[Place], folder: Path) -> Table:
    rows = []
    for place in ranked:
        submission, entry = place.filed.submission, place.filed.submission.entry
        rows.append(
            [
                Cell(entry.name, file=place.filed.path.relative_to(folder).as_posix()),
                Cell(_settings(entry)),
                Cell(_origin(entry.code), url=entry.code.url),
                *cells(submission.hardware, submission.date),
            ]
        )
    return Table("Submissions", ["Agent", "Settings", "Code", "Hardware", "Date"], rows)


def _ranks(ranks: Sequence[int | None]) -> list[str]:
    counts = Counter(ranks)
    return ["–" if rank is None else f"{rank}{'=' * (counts[rank] > 1)}" for rank in ranks]


def _rerun(rerun: Rerun | None, digits: int) -> str:
    if rerun is None or rerun.score is None or rerun.fresh_score is None:
        return "no"
    again = "exact" if rerun.repeated == len(SEEDS) else number(rerun.score, digits)
    other = "" if rerun.same_code else ", other code"
    return f"{again}, fresh {number(rerun.fresh_score, digits)}{other}"


def _settings(entry: Entry) -> str:
    return ", ".join(f"{name}={value!r}" for name, value in entry.params.items()) or "defaults"


def _origin(code: Code) -> str:
    if code.commit:
        return code.commit[:10] + ("" if code.clean else " with changes")
    return code.package or "unpublished"
