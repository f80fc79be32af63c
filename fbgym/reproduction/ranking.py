"""What becomes of the paper's ranking where users differ, and where candidates say nothing."""

from collections import defaultdict
from itertools import permutations

import pandas as pd

from fbgym.experiments.statistics import mean_estimate, standings
from fbgym.reproduction.margins import lead
from fbgym.reproduction.results import Results


def ranking_table(results: Results, experiment: str) -> pd.DataFrame:
    rows = [
        {"env": standing.runs[0].env_id, "rank": rank, "agent": standing.agent}
        | vars(standing.score)
        for rank, standing in enumerate(standings(results.runs[experiment]), 1)
    ]
    return pd.DataFrame(rows)


def what_changes(results: Results, papers: str, harder: str) -> str:
    """A lead is clear if its paired 95% interval is above 0."""
    before, after = _clear_leads(results, papers), _clear_leads(results, harder)
    overtaken = defaultdict(list)
    for agent, rival in after:
        if (rival, agent) in before:
            overtaken[rival].append(agent)
    falls = [f"{rival} falls behind {', '.join(agents)}" for rival, agents in overtaken.items()]
    change = "; ".join(falls) or "no clear lead is reversed"
    return (
        f"{_leader(results, papers, before)} {_leader(results, harder, after)} "
        f"From the first to the second, {change}."
    )


def _clear_leads(results: Results, experiment: str) -> list[tuple[str, str]]:
    pairs = permutations(results.by_agent(experiment), 2)
    return [(a, b) for a, b in pairs if mean_estimate(lead(results, experiment, a, b)).low > 0]


def _leader(results: Results, experiment: str, leads: list[tuple[str, str]]) -> str:
    first, *others = ranking_table(results, experiment)["agent"]
    level = [other for other in others if (first, other) not in leads]
    how = f"but not clearly ahead of {', '.join(level)}" if level else "clearly ahead of all others"
    return f"On {results.runs[experiment][0].env_id}, {first} is first, {how}."
