"""What the leaderboards' pages say: the front page, each board's and each entry's."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd

from fbgym.errors import SettingError
from fbgym.experiments import aggregate
from fbgym.experiments.budgets import exposure_notes
from fbgym.experiments.ranking import Standing
from fbgym.experiments.statistics import Estimate
from fbgym.leaderboard import content
from fbgym.leaderboard.boards import BOARDS, SEEDS, Board, core_ids
from fbgym.leaderboard.content import Page, Section
from fbgym.leaderboard.entries import description_of
from fbgym.leaderboard.folder import read_boards
from fbgym.leaderboard.ranking import Rankings
from fbgym.leaderboard.references import Reference, reference_of
from fbgym.leaderboard.submission import Entry, Submission
from fbgym.registry import is_built_in
from fbgym.report.scores import digits_of, gap_text, rank_texts, scores_frame, task_notes
from fbgym.report.table import Cell, Table, cells
from fbgym.report.text import digits_for, interval, number, plus_minus


def read_rankings(folder: Path) -> Rankings:
    return Rankings.of(read_boards(folder))


def main_pages(rankings: Rankings) -> list[Page]:
    """The front page, then each board's."""
    return [_front_page(rankings), *(_board_page(board, rankings) for board in BOARDS.values())]


def agent_pages(rankings: Rankings) -> list[Page]:
    """A list of all entries, then a page for each."""
    rows, pages = [], []
    for label, files in rankings.files.items():
        latest = max((file.submission for file in files.values()), key=lambda each: each.date)
        name, description = content.agent_cell(label, latest.entry), _description(latest)
        rows.append([name, *cells(description, latest.entry.author, len(files))])
        said = [*filter(None, [description]), f"Submitted by {latest.entry.author}."]
        pages.append(Page(str(name.page), label, said, _agent_sections(label, rankings)))
    table = Table("Agents", ["Agent", "What it is", "Author", "Boards"], rows, numeric=["Boards"])
    return [Page("agents", "Agents", [], [Section("Every entry", table=table)]), *pages]


def overall_table(rankings: Rankings) -> Table:
    rows, n_boards = [], len(core_ids())
    firsts = [
        each.agent for env_id in core_ids() for each in rankings.boards[env_id] if each.is_best
    ]
    ranks = rank_texts([each.rank for each in rankings.overall])
    for rank, each in zip(ranks, rankings.overall, strict=True):
        scores = number(each.score.mean, 3), interval(each.score, 3)
        entry, first = _entry(rankings, each.agent), f"{firsts.count(each.agent)} of {n_boards}"
        tuning = dict.fromkeys(
            content.tuning_text(rankings.files[each.agent][env_id].submission)
            for env_id in core_ids()
        )
        fullest = [text for text in tuning if not any(t.startswith(f"{text}, ") for t in tuning)]
        rest = cells(rank, *scores, first, " or ".join(fullest), entry.author)
        rows.append([content.agent_cell(each.agent, entry), *rest])
    columns = ["Agent", "Rank", "IQM", "95% interval", "First places", "Tuning runs", "Author"]
    notes = [aggregate.METHOD + " A shared first place counts as a first place."]
    notes += caveats(rankings, core_ids())
    return Table("Overall", columns, rows, notes, columns[1:5], {"IQM": True})


def caveats(rankings: Rankings, env_ids: Sequence[str]) -> list[str]:
    """Those that fbgym knows of its own agents, whatever their entries say."""
    files = [own[env_id] for env_id in env_ids for own in rankings.files.values() if env_id in own]
    submissions = (file.submission for file in files)
    return list(
        exposure_notes((each.entry.code.agent, each.environment.id) for each in submissions)
    )


def _front_page(rankings: Rankings) -> Page:
    lead = [
        "fbgym is a benchmark for interactive recommendation. In each round a user arrives, an "
        "agent picks what to show from some candidate items, and it learns only how the user "
        "responded to its pick.",
        f"Each board fixes a task and {len(SEEDS)} seeds, so every entry meets the same rounds. "
        "These pages are made from the submitted files alone.",
    ]
    core, others = core_ids(), [env_id for env_id in BOARDS if env_id not in core_ids()]
    about_core = (
        "Report on these. The real ones are scored on users and items held out from tuning. "
        "A first place is only among the agents that have entered that board."
    )
    about_others = (
        "The tasks of the FactorUCB paper and their variants, for comparison with the literature. "
        "They do not count overall: their real data is not held out from tuning, and some leak "
        "or cannot measure personalisation."
    )
    taking_part = (
        "In a clone of fbgym, compare your agent with the entries here, then submit it and open a "
        "pull request with the new files."
    )
    commands = [
        "fbgym compare core --agent my_agent.py:MyAgent --agent baselines --seeds 10 --tuned "
        "--take leaderboards",
        content.submit_command("core"),
        "fbgym verify && fbgym leaderboard",
    ]
    sections = [
        _overall_section(rankings),
        Section("The core suite", [about_core], _boards_table("The core suite", core, rankings)),
        _matrix_section("Agents on the core suite", core, rankings),
        Section(
            "The paper's track",
            [about_others],
            _boards_table("The paper's track", others, rankings),
        ),
        _matrix_section("Agents on the paper's track", others, rankings),
        Section("Taking part", [taking_part], commands=commands),
    ]
    return Page("", "fbgym leaderboards", lead, [each for each in sections if each])


def _overall_section(rankings: Rankings) -> Section:
    core, ranked = core_ids(), {each.agent for each in rankings.overall}
    entered = {label for label, files in rankings.files.items() if files.keys() & core}
    said = "An overall rank needs an entry on every core board."
    if not ranked:
        return Section("Overall", [f"{said} No agent has that yet."])
    if waiting := len(entered - ranked):
        said += (
            f" This ranks only the {len(ranked)} that have one. The other {waiting} on the core "
            "boards are not ranked yet, and may be better."
        )
    numbers = pd.DataFrame(
        {"agent": each.agent, "rank": each.rank, **vars(each.score)} for each in rankings.overall
    )
    return Section("Overall", [said], overall_table(rankings), numbers)


def _boards_table(title: str, env_ids: Sequence[str], rankings: Rankings) -> Table:
    rows = []
    for env_id in env_ids:
        board, ranked = BOARDS[env_id], rankings.boards[env_id]
        leaders = [each.agent for each in ranked if each.is_best]
        first = ", ".join(leaders[:3]) + f" and {len(leaders) - 3} more" * (len(leaders) > 3)
        about = board.summary, content.audit_text(board), content.size_text(board)
        first = first or ("none yet" if ranked else "no entries yet")
        rows.append([Cell(env_id, page=env_id), *cells(*about, len(ranked), first)])
    columns = ["Board", "Task", "Audit", "Size", "Entries", "First place"]
    return Table(title, columns, rows, caveats(rankings, env_ids), ["Entries"])


def _matrix_section(title: str, env_ids: Sequence[str], rankings: Rankings) -> Section | None:
    """Agents by boards: those with the most entries first, and then by their mean ranks."""
    filled = {env_id: ranked for env_id in env_ids if (ranked := rankings.boards[env_id])}
    if not filled:
        return None
    columns: dict[str, dict[str, Cell]] = {}
    places: dict[str, list[float]] = {}
    for env_id, ranked in filled.items():
        digits, columns[env_id] = digits_of(ranked), {}
        for place, each in enumerate(ranked, 1):
            columns[env_id][each.agent] = Cell(plus_minus(each.score, digits), bold=each.is_best)
            places.setdefault(each.agent, []).append(place / len(ranked))
    order = {label: (-len(own), np.mean(own).round(9), label) for label, own in places.items()}
    rows = [
        [content.agent_cell(label, _entry(rankings, label))]
        + [column.get(label, Cell("–")) for column in columns.values()]
        for label in sorted(order, key=order.__getitem__)
    ]
    directions = {env_id: BOARDS[env_id].metric.higher_is_better for env_id in filled}
    note = (
        "Each mean ± half its 95% interval. Bold marks a first place, shared or not, and a dash an "
        "agent that has not entered. Each board's page gives the tuning behind these numbers."
    )
    notes = [note, *caveats(rankings, env_ids)]
    table = Table(title, ["Agent", *filled], rows, notes, list(filled), directions)
    return Section(title, table=table, numbers=scores_frame(filled, (), ()))


def _board_page(board: Board, rankings: Rankings) -> Page:
    ranked, reference = rankings.boards[board.env_id], reference_of(board)
    arguments = ", ".join(f"{name}={value}" for name, value in board.env_kwargs.items())
    track = "the core suite" if board.is_core else "the paper's track, which does not count overall"
    said = [
        f"{board.summary}: {content.size_text(board)}. It belongs to {track}.",
        f"The score is {board.metric.name} ({board.metric.direction}), on seeds {SEEDS[0]} to "
        f"{SEEDS[-1]}, with {arguments or 'the default arguments'}.",
    ]
    waits = board.whole_log and f" until someone who has {board.whole_log.needs} submits"
    sections = [Section("Standings", [f"This board is empty{waits or ' so far'}."])]
    if ranked:
        numbers = scores_frame({board.env_id: ranked}, (), ())
        sections = [
            Section("Standings", (), _standings_table(board, ranked, rankings), numbers),
            Section("Figures", drawn=ranked),
            Section("Settings and code", table=_details_table(board, ranked, rankings)),
        ]
    if reference:
        digits = digits_of(ranked) if ranked else digits_for(reference.probes[0].score)
        sections.append(Section("Reference policies", table=_probes_table(reference, digits)))
    commands = [content.submit_command(board.env_id)]
    doing = "To enter this board with your own agent:"
    if ranked:
        commands.insert(0, content.repeat_command(_submission(rankings, ranked[0], board)))
        doing = "To repeat the first entry's runs, and to enter with your own agent:"
    sections.append(Section("Repeat or submit", [doing], commands=commands))
    findings = [
        "The maintainers do not have this log, so it is not audited and no fingerprint is pinned. "
        "Verification checks the arguments, that the numbers of rounds and items fit the published "
        "log, and that all entries share one fingerprint. That it is the real log rests on the "
        "submitters' word."
    ]
    if reference:
        findings = [f"Audit: {content.audit_text(board)}.", *reference.findings]
    is_flawed = bool(reference and (reference.leaks or reference.shortcomings))
    return Page(board.env_id, board.env_id, said, sections, findings, is_flawed)


def _standings_table(board: Board, ranked: Sequence[Standing], rankings: Rankings) -> Table:
    rows, digits = [], digits_of(ranked)
    for rank, each in zip(rank_texts([each.rank for each in ranked]), ranked, strict=True):
        file = rankings.files[each.agent][board.env_id]
        entry, speed = file.submission.entry, number(float(f"{each.sample.speed:.3g}"), 0)
        rows.append(
            [
                content.agent_cell(each.agent, entry),
                Cell(rank),
                Cell(number(each.score.mean, digits), bold=each.is_best),
                *cells(interval(each.score, digits), gap_text(each, digits), speed),
                *cells(
                    content.tuning_text(file.submission),
                    content.rerun_text(file, digits),
                    entry.author,
                ),
            ]
        )
    numeric = ["Rank", "Score", "95% interval", "Gap to the leader", "Rounds/s"]
    notes = [
        *caveats(rankings, [board.env_id]),
        *task_notes({board.env_id: ranked}, SEEDS),
        "The gap is paired, ± half its 95% interval. An entry shares a rank (=) unless that rank's "
        "leader beats it significantly. Speed is on the submitter's hardware. Tuning runs are "
        "those spent on this board; the effort behind an agent's defaults stands beside them.",
        "Every file passes the checks of fbgym verify. The maintainers also rerun a sample of the "
        "entries, on the board's seeds and on new ones.",
    ]
    columns = ["Agent", *numeric, "Tuning runs", "Rerun by maintainers", "Author"]
    directions = {"Score": board.metric.higher_is_better}
    return Table(board.env_id, columns, rows, notes, numeric, directions)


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
    note = (
        f"The probes of fbgym audit, on {seeds}. One that reads no reward should score what a "
        "random policy does. Those that read the truth show what is possible."
    )
    columns = ["Policy", "Score", "95% interval", "Verdict"]
    return Table("Reference policies", columns, rows, [note], columns[1:3])


def _details_table(board: Board, ranked: Sequence[Standing], rankings: Rankings) -> Table:
    files = {each.agent: rankings.files[each.agent][board.env_id] for each in ranked}
    rows = [
        [content.file_cell(label, file), *_details(file.submission)]
        for label, file in files.items()
    ]
    return Table("Settings and code", ["Submission", *_DETAILS], rows)


_DETAILS = ["Settings", "Code", "Hardware", "Date"]


def _details(submission: Submission) -> list[Cell]:
    settings, origin = content.settings_text(submission), content.origin_cell(submission.entry.code)
    return [Cell(settings), origin, *cells(submission.hardware, submission.date)]


def _agent_sections(label: str, rankings: Rankings) -> list[Section]:
    files, rows = rankings.files[label], []
    for env_id, file in files.items():
        board, ranked = BOARDS[env_id], rankings.boards[env_id]
        place = [each.agent for each in ranked].index(label)
        own, digits = ranked[place], digits_of(ranked)
        rank = f"{rank_texts([each.rank for each in ranked])[place]} of {len(ranked)}"
        score = Cell(plus_minus(own.score, digits), bold=own.is_best)
        rest = cells(
            gap_text(own, digits),
            f"{board.metric.name}, {board.metric.direction}",
            content.tuning_text(file.submission),
            "core" if board.is_core else "paper's",
        )
        rows.append([Cell(env_id, page=env_id), Cell(rank), score, *rest])
    numeric = ["Rank", "Score", "Gap to the leader"]
    columns = ["Board", *numeric, "Measure", "Tuning runs", "Track"]
    results = Table(label, columns, rows, ["Each mean ± half its 95% interval."], numeric)
    details = [
        [content.file_cell(env_id, f), *_details(f.submission)] for env_id, f in files.items()
    ]
    warning = "These run the submitter's code, from the root of its repository. Read it first."
    return [
        Section("Results", table=results),
        Section("Settings and code", table=Table(label, ["Submission", *_DETAILS], details)),
        Section(
            "Repeat these runs",
            [] if is_built_in(_entry(rankings, label).code.agent) else [warning],
            commands=[content.repeat_command(file.submission) for file in files.values()],
        ),
    ]


def _submission(rankings: Rankings, standing: Standing, board: Board) -> Submission:
    return rankings.files[standing.agent][board.env_id].submission


def _entry(rankings: Rankings, label: str) -> Entry:
    return next(iter(rankings.files[label].values())).submission.entry


def _description(submission: Submission) -> str:
    """Format 1 has none, but a built-in agent can be asked. No submitter's code is imported."""
    if submission.description is None and is_built_in(agent := submission.entry.code.agent):
        with suppress(SettingError):
            return description_of(agent) or ""
    return submission.description or ""
