"""The report: one Markdown file, beside its figures and the numbers behind them."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

import pandas as pd

from fbgym.experiments.evaluate import run_table
from fbgym.experiments.statistics import Estimate, cautions, standings
from fbgym.leaderboard.documents import write_text
from fbgym.report.table import Table, cells, escaped, markdown_table
from fbgym.report.text import check_made_by, digits_for, interval, number, write_csv
from fbgym.reproduction.claims import CLAIMS
from fbgym.reproduction.drawing import save_figure
from fbgym.reproduction.panels import EVERYTHING, PANELS, RANKED, RANKING
from fbgym.reproduction.plan import Plan
from fbgym.reproduction.ranking import ranking_table, what_changes
from fbgym.reproduction.results import N_STRETCHES, Results
from fbgym.reproduction.verdicts import Judgement, Margin, Verdict, judge

REPORT = "report.md"
_MADE = "<!-- Made by `fbgym reproduce`"
# The first line of a report that has every figure, at full size, with the tuned settings.
WHOLE = f"{_MADE}: the whole reproduction. -->"
_PART = f"{_MADE}: not the whole reproduction. -->"


def check_folder(folder: Path) -> None:
    check_made_by("fbgym reproduce", folder / REPORT)


def judge_claims(results: Results, figures: Sequence[str]) -> list[Judgement]:
    return [judge(claim, results) for claim in CLAIMS if claim.figure in figures]


def write_report(results: Results, figures: Sequence[str], folder: Path) -> Path:
    plan, judgements = results.plan, judge_claims(results, figures)
    whole = plan.tuned and not (plan.quick or plan.guests or results.left_out)
    parts = [
        WHOLE if whole and set(figures) == set(EVERYTHING) else _PART,
        "# Factorization Bandits for Interactive Recommendation, reproduced",
        *map(escaped, [*limits(results), tally(judgements)]),
    ]
    for name in (figure for figure in figures if figure in PANELS):
        parts += _figure(results, name, folder)
    if RANKING in figures:
        parts += _ranking(results, folder)
    if judgements:
        parts += _claims(judgements, folder)
    _write_runs(results, folder / "scores.csv")
    write_text(folder / REPORT, "\n\n".join(filter(None, parts)) + "\n")
    return folder / REPORT


def limits(results: Results) -> Iterator[str]:
    """What a reader must know before any number."""
    plan = results.plan
    if plan.quick:
        yield (
            "This is a quick reproduction, with short runs on few seeds. "
            "It shows that everything works, and decides no claim."
        )
    if not plan.tuned:
        yield "The agents have their default settings, not the tuned ones."
    if any(name.startswith("yahoo") for name in plan.experiments):
        if not plan.yahoo_days:
            yield (
                "Yahoo's log is not at hand (days 2 on are scored), so a simulated log stands in. "
                "It cannot test a claim about Yahoo."
            )
        elif plan.tuned:
            yield "On Yahoo's log the agents have the settings tuned on the simulated log."
    yield from (f"Left out: {reason}" for reason in dict.fromkeys(results.left_out.values()))
    for name, failures in results.failures.items():
        of_guests = {each.agent: each for each in failures if each.agent in plan.guests}
        for failure in of_guests.values():
            yield f"Left out of {plan.experiments[name].task.env_id}: {failure}."


def tally(judgements: Sequence[Judgement]) -> str:
    counts = Counter(judgement.verdict for judgement in judgements)
    listed = ", ".join(f"{verdict}: {counts[verdict]}" for verdict in Verdict if counts[verdict])
    return f"Verdicts on the paper's claims ({len(judgements)}): {listed}." if judgements else ""


def _figure(results: Results, name: str, folder: Path) -> list[str]:
    panel, stem = PANELS[name], f"figure-{name}"
    title = panel.title_in(results.plan)
    heading = f"## Figure {name}: {title}"
    if reason := results.why_missing(panel.experiments):
        return [heading, escaped(f"Left out: {reason}")]
    table = panel.numbers(results)
    write_csv(table, folder / f"{stem}.csv")
    save_figure(panel, table, f"{name}. {title}{_warning(results.plan)}", folder / stem)
    links = f"[PDF]({stem}.pdf), [CSV]({stem}.csv)"
    caption = escaped(_caption(results, panel.experiments))
    return [heading, f"![Figure {name}]({stem}.png)", f"{caption}\n{links}"]


def _warning(plan: Plan) -> str:
    words = ["quick: short runs"] * plan.quick + ["untuned"] * (not plan.tuned)
    return f"\n({', '.join(words)})" if words else ""


def _caption(results: Results, experiments: Sequence[str]) -> str:
    runs = [run for name in experiments for run in results.runs[name]]
    ids = " and ".join(dict.fromkeys(run.env_id for run in runs))
    how = f"means and 95% intervals over {len({run.seed for run in runs})} seeds"
    if runs[0].real_log:
        how = f"one replay; 95% intervals, where shown, are over {N_STRETCHES} stretches of time"
    return " ".join([f"{ids}: {how}.", *cautions(runs)])


def _ranking(results: Results, folder: Path) -> list[str]:
    parts = [
        "## The ranking on harder tasks",
        "On the paper's simulator all users want the same things; on SyntheticDiverse-v0 they "
        "differ. The paper's Last.fm protocol gives the answer away by what it offers; "
        "LastFMStrict-v0 does not.",
    ]
    tables = []
    for pair in RANKED:
        if reason := results.why_missing(pair):
            parts.append(escaped(f"Left out: {reason}"))
            continue
        tables += [ranking_table(results, name) for name in pair]
        before, after = (_places(results, name) for name in pair)
        rows = [[agent, *before[agent], *after.get(agent, ("", "failed"))] for agent in before]
        first, second = (results.runs[name][0].env_id for name in pair)
        metric = results.runs[pair[0]][0].metric
        parts += [
            f"{metric.name.capitalize()} ({metric.direction}), with 95% intervals:",
            _table(["Agent", "Rank", first, "Rank", second], rows),
            escaped("From short runs only. " * results.plan.quick + what_changes(results, *pair)),
        ]
    if tables:
        write_csv(pd.concat(tables), folder / "ranking.csv")
        parts.append("[CSV](ranking.csv)")
    return parts


def _places(results: Results, experiment: str) -> dict[str, tuple[str, str]]:
    ranked = standings(results.runs[experiment])
    digits = digits_for(abs(ranked[0].score.mean))
    return {
        standing.agent: (str(rank), _shown(standing.score, digits))
        for rank, standing in enumerate(ranked, 1)
    }


def _claims(judgements: Sequence[Judgement], folder: Path) -> list[str]:
    records = [
        {"figure": each.claim.figure, "claim": each.claim.text, "verdict": str(each.verdict)}
        | {"remark": each.remark, **fields}
        for each in judgements
        for fields in list(map(_fields, each.margins)) or [{}]
    ]
    write_csv(pd.DataFrame(records), folder / "claims.csv")
    rows = [
        [each.claim.figure, each.claim.text, each.verdict, _evidence(each)] for each in judgements
    ]
    return [
        "## The paper's claims",
        "A claim is a set of paired margins, which must be above 0 unless other bounds are given. "
        "It holds if every 95% interval is within its bounds, does not hold if one is wholly "
        "outside, and is undecided otherwise.",
        _table(["Figure", "Claim", "Verdict", "Weakest margin (95% interval)"], rows),
        "[Every margin](claims.csv), [every run's score and settings](scores.csv)",
    ]


def _fields(margin: Margin) -> dict[str, object]:
    return {"margin": margin.what, **vars(margin.estimate), "must be": _bounds(margin)}


def _evidence(judgement: Judgement) -> str:
    if not judgement.margins:
        return judgement.remark
    margin = judgement.margins[0]
    value = _shown(margin.estimate, digits_for(abs(margin.estimate.mean)))
    bounds = f"; must be {_bounds(margin)}" if margin.above else ""
    return f"{judgement.remark} {margin.what.capitalize()}: {value}{bounds}.".lstrip()


def _bounds(margin: Margin) -> str:
    sides = {"above": margin.above, "below": margin.below}
    return " and ".join(f"{side} {at:g}" for side, at in sides.items() if math.isfinite(at))


def _shown(estimate: Estimate, digits: int) -> str:
    return f"{number(estimate.mean, digits)} ({interval(estimate, digits)})".replace("-", "−")


def _table(headings: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    return markdown_table(Table("", headings, [cells(*row) for row in rows]))


def _write_runs(results: Results, path: Path) -> None:
    tables = [run_table(runs).assign(experiment=name) for name, runs in results.runs.items()]
    write_csv(pd.concat(tables) if tables else run_table([]), path)
