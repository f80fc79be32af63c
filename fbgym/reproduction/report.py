"""The report: one Markdown file, beside its figures and the numbers behind them."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import combinations
from pathlib import Path

import pandas as pd

from fbgym.experiments.evaluate import run_table
from fbgym.experiments.ranking import Standing
from fbgym.experiments.statistics import Estimate, mean_estimate
from fbgym.experiments.summary import cautions, summarise
from fbgym.report.figures import save_figure
from fbgym.report.scores import digits_of, rank_texts
from fbgym.report.table import Table, cells, escaped
from fbgym.report.text import check_made_by, digits_for, with_interval, write_csv, write_text
from fbgym.reproduction.claims import CLAIMS
from fbgym.reproduction.evidence import N_PERIODS, Evidence
from fbgym.reproduction.panels import EVERYTHING, PANELS, RANKED, RANKING
from fbgym.reproduction.plan import Plan
from fbgym.reproduction.verdicts import Judgement, Margin, Verdict, judge

REPORT = "report.md"
_MADE = "<!-- Made by `fbgym reproduce`"
# The first line of a report that has every figure, at full size, with the tuned settings.
WHOLE = f"{_MADE}: the whole reproduction. -->"
_PART = f"{_MADE}: not the whole reproduction. -->"
_CLEARLY = "clearly ahead of all others"


def check_folder(folder: Path) -> None:
    check_made_by("fbgym reproduce", folder / REPORT)


def judge_claims(evidence: Evidence, figures: Sequence[str]) -> list[Judgement]:
    return [judge(claim, evidence) for claim in CLAIMS if claim.figure in figures]


def write_report(evidence: Evidence, figures: Sequence[str], folder: Path) -> Path:
    plan, judgements = evidence.plan, judge_claims(evidence, figures)
    whole = plan.tuned and not (plan.quick or plan.extra_agents or evidence.left_out)
    parts = [
        WHOLE if whole and set(figures) == set(EVERYTHING) else _PART,
        "# Factorization Bandits for Interactive Recommendation, reproduced",
        *map(escaped, [*limits(evidence), tally(judgements)]),
    ]
    for name in (figure for figure in figures if figure in PANELS):
        parts += _figure(evidence, name, folder)
    if RANKING in figures:
        parts += _ranking(evidence, folder)
    if judgements:
        parts += _claims(judgements, folder)
    _write_runs(evidence, folder / "scores.csv")
    write_text(folder / REPORT, "\n\n".join(filter(None, parts)) + "\n")
    return folder / REPORT


def limits(evidence: Evidence) -> Iterator[str]:
    """What a reader must know before any number."""
    plan = evidence.plan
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
    yield from (f"Left out: {reason}" for reason in dict.fromkeys(evidence.left_out.values()))
    for name, failures in evidence.failures.items():
        of_extra = {each.agent: each for each in failures if each.agent in plan.extra_agents}
        for failure in of_extra.values():
            yield f"Left out of {plan.experiments[name].task.env_id}: {failure}."


def tally(judgements: Sequence[Judgement]) -> str:
    counts = Counter(judgement.verdict for judgement in judgements)
    listed = ", ".join(f"{verdict}: {counts[verdict]}" for verdict in Verdict if counts[verdict])
    return f"Verdicts on the paper's claims ({len(judgements)}): {listed}." if judgements else ""


def _figure(evidence: Evidence, name: str, folder: Path) -> list[str]:
    panel, stem = PANELS[name], f"figure-{name}"
    title = panel.title_in(evidence.plan)
    heading = f"## Figure {name}: {title}"
    if reason := evidence.why_missing(panel.experiments):
        return [heading, escaped(f"Left out: {reason}")]
    table = panel.numbers(evidence)
    write_csv(table, folder / f"{stem}.csv")
    figure = panel.figure(table, f"{name}. {title}{_warning(evidence.plan)}")
    for kind in ("png", "pdf"):
        save_figure(figure, folder / f"{stem}.{kind}")
    links = f"[PDF]({stem}.pdf), [CSV]({stem}.csv)"
    caption = escaped(_caption(evidence, panel.experiments))
    return [heading, f"![Figure {name}]({stem}.png)", f"{caption}\n{links}"]


def _warning(plan: Plan) -> str:
    words = ["quick: short runs"] * plan.quick + ["untuned"] * (not plan.tuned)
    return f"\n({', '.join(words)})" if words else ""


def _caption(evidence: Evidence, experiments: Sequence[str]) -> str:
    runs = [run for name in experiments for run in evidence.runs[name]]
    ids = " and ".join(dict.fromkeys(run.env_id for run in runs))
    how = f"means and 95% intervals over {len({run.seed for run in runs})} seeds"
    if runs[0].real_log:
        how = f"one replay; 95% intervals, where shown, are over {N_PERIODS} periods of time"
    return " ".join([f"{ids}: {how}.", *cautions(list(map(summarise, runs)))])


def _ranking(evidence: Evidence, folder: Path) -> list[str]:
    parts = [
        "## The ranking on harder tasks",
        "On the paper's simulator all users want the same things; on SyntheticDiverse-v0 they "
        "differ. The paper's Last.fm protocol gives the answer away by what it offers; "
        "LastFMStrict-v0 does not.",
    ]
    tables = []
    for pair in RANKED:
        if reason := evidence.why_missing(pair):
            parts.append(escaped(f"Left out: {reason}"))
            continue
        by_task = {evidence.runs[name][0].env_id: evidence.standings(name) for name in pair}
        tables += [
            {"env": env_id, "rank": each.rank, "agent": each.agent, **vars(each.score)}
            for env_id, ranked in by_task.items()
            for each in ranked
        ]
        (first, before), (second, after) = ((key, _places(own)) for key, own in by_task.items())
        rows = [[agent, *before[agent], *after.get(agent, ("", "failed"))] for agent in before]
        metric = evidence.runs[pair[0]][0].metric
        parts += [
            f"{metric.name.capitalize()} ({metric.direction}), with 95% intervals:",
            _table(["Agent", "Rank", first, "Rank", second], rows),
            escaped(
                "From short runs only. " * evidence.plan.quick + what_changes(*by_task.values())
            ),
        ]
    if tables:
        write_csv(pd.DataFrame(tables), folder / "ranking.csv")
        parts.append("[CSV](ranking.csv)")
    return parts


def what_changes(papers: Sequence[Standing], harder: Sequence[Standing]) -> str:
    """Who leads on each task, and who falls behind an agent that it beat on the paper's."""
    said, before, overtaken = [], _clear_leads(papers), defaultdict(list)
    for ranked in papers, harder:
        first, *level = [each.agent for each in ranked if each.is_best] or [""]
        how = f"but not clearly ahead of {', '.join(level)}" if level else _CLEARLY
        verdict = f"{first} is first, {how}" if first else "the runs are too few to rank"
        said.append(f"On {ranked[0].sample.runs[0].env_id}, {verdict}.")
    for agent, rival in _clear_leads(harder):
        if (rival, agent) in before:
            overtaken[rival].append(agent)
    falls = [f"{rival} falls behind {', '.join(agents)}" for rival, agents in overtaken.items()]
    change = "; ".join(falls) or "no clear lead is reversed"
    return " ".join([*said, f"From the first to the second, {change}."])


def _clear_leads(ranked: Sequence[Standing]) -> list[tuple[str, str]]:
    """The pairs whose paired 95% interval excludes 0, with the better agent first."""
    pairs = combinations([each for each in ranked if each.rank], 2)
    return [
        (a.agent, b.agent)
        for a, b in pairs
        if mean_estimate(a.sample.minus(b.sample)).excludes_zero
    ]


def _places(ranked: Sequence[Standing]) -> dict[str, tuple[str, str]]:
    ranks, digits = rank_texts([each.rank for each in ranked]), digits_of(ranked)
    return {
        each.agent: (rank, _shown(each.score, digits))
        for rank, each in zip(ranks, ranked, strict=True)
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
        "outside, and is undecided otherwise. The claims are about the paper's own data sets, so "
        "these intervals cover the seeds and not other users.",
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
    return with_interval(estimate, digits).replace("-", "−")


def _table(headings: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    return Table("", headings, [cells(*row) for row in rows]).markdown()


def _write_runs(evidence: Evidence, path: Path) -> None:
    tables = [run_table(runs).assign(experiment=name) for name, runs in evidence.runs.items()]
    write_csv(pd.concat(tables) if tables else run_table([]), path)
