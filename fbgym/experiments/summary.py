"""What tables and figures need of a run. A leaderboard's entry gives the same summaries."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Literal, TypeAlias

import numpy as np

from fbgym.arrays import Floats
from fbgym.envs.metrics import Metric, Totals
from fbgym.execution.jobs import Run
from fbgym.experiments.statistics import pseudo_values

Resampled: TypeAlias = Literal["seeds", "users", "time"]

N_PERIODS = 32  # into which a log is cut
# What a replay needs for an interval. The last two are the usual conditions of a test of a rate.
_FEWEST_PERIODS = 10  # that share the weight, as an effective sample size
_FEWEST_EVENTS = 30
_FEWEST_CLICKS = 10  # seen, or expected of a random policy
_PRECISE_CLICKS = 400  # with fewer, chance alone moves a click rate by more than 10%

TOO_LITTLE_EVIDENCE = (
    f"An interval and a rank need two seeds, or one replay of a real log. On a replay, each run "
    f"also needs {_FEWEST_EVENTS} accepted events, enough for {_FEWEST_CLICKS} clicks, and no "
    "few events with tiny propensities may hold most of the weight."
)


@dataclass(frozen=True, kw_only=True, eq=False)
class Summary:
    env_id: str
    agent: str  # the label of its row in a table
    seed: int
    metric: str
    higher_is_better: bool
    score: float
    steps: int
    seconds: float
    totals: Totals
    is_replay: bool
    resampled: Resampled  # what an interval covers besides the seeds
    enough_evidence: bool
    values: Floats  # the score's pseudo-values, or the score alone on a simulator
    normalised: Floats  # the same, from 0 at chance to 1 at the oracle; NaN without an oracle
    curve: Floats  # (2, points): scored rounds, and the score so far
    windows: Floats  # (2, points): accepted events, and the score of each window of them
    params: dict[str, Any]
    env_kwargs: dict[str, Any]
    env_settings: dict[str, Any]
    agent_settings: dict[str, Any]
    notes: Sequence[str] = ()
    taken_from: str = ""  # the board's entry, if it was not run here
    # Its place in a comparison: the column's label, the agent's name without the swept settings,
    # and the values of those.
    task: str = ""
    name: str = ""
    swept: dict[str, Any] = field(default_factory=dict)

    @property
    def speed(self) -> float:
        """Rounds a second."""
        return self.steps / self.seconds


def summarise(run: Run, **place: Any) -> Summary:
    """`place` gives its task, name and swept settings within a comparison."""
    place = {"task": run.env_id, "agent": run.agent, "name": run.agent, **place}
    fields = scored(run.metric, run.score, run.totals, blocks_of(run), run.real_log)
    return Summary(
        env_id=run.env_id,
        seed=run.seed,
        steps=run.steps,
        seconds=run.seconds,
        curve=np.array(run.curve()),
        windows=np.array(run.curve(windowed=True)) if fields["is_replay"] else np.zeros((2, 0)),
        # The caller may have given objects, of which the settings hold a plain record.
        params={name: run.agent_settings.get(name, given) for name, given in run.params.items()},
        env_kwargs={name: run.env_settings.get(name) for name in run.env_kwargs},
        env_settings=run.env_settings,
        agent_settings=run.agent_settings,
        notes=run.notes,
        **fields,
        **place,
    )


def blocks_of(run: Run) -> Floats:
    """The totals of each period of a replay, or of each group of a table's users."""
    if run.real_log or _is_replay(run.metric, run.totals):
        return np.diff(thinned(run.checkpoints, N_PERIODS), axis=0, prepend=0)
    return run.groups


def scored(
    metric: Metric, score: float, totals: Totals, blocks: Floats, real_log: bool
) -> dict[str, Any]:
    """The fields of a summary that follow from a run's totals, and from those of its blocks."""
    is_replay = real_log or _is_replay(metric, totals)
    resampled: Resampled = "seeds"
    values, normalised = np.array([score]), _normalised(metric, np.array([totals]))
    if real_log:
        resampled, values = "time", pseudo_values(metric.score, blocks, score)
    elif not is_replay and len(blocks) > 1:
        by_group = pseudo_values(metric.score, blocks, score)
        if np.isfinite(by_group).all():
            resampled, values = "users", by_group
            normalised = pseudo_values(partial(_normalised, metric), blocks, normalised[0])
    if is_replay:  # it has no oracle
        normalised = np.array([np.nan])
    enough = np.isfinite(values).all() and (not is_replay or _enough_events(totals, blocks))
    return {
        "metric": metric.name,
        "higher_is_better": metric.higher_is_better,
        "score": score,
        "totals": totals,
        "is_replay": is_replay,
        "resampled": resampled,
        "enough_evidence": bool(enough),
        "values": values,
        "normalised": normalised,
    }


def thinned(checkpoints: Floats, n_rows: int) -> Floats:
    """The first running totals at or after each of `n_rows` even shares of the rounds."""
    rounds = checkpoints[:, 0]
    shares = np.arange(1, n_rows + 1) * rounds[-1] / n_rows
    return np.asarray(checkpoints[rounds.searchsorted(shares)])


def cautions(runs: Sequence[Summary]) -> list[str]:
    """What a reader must know beside one task's scores."""
    said = list(dict.fromkeys(note for run in runs for note in run.notes))
    clicks = float(np.median([run.totals.reward for run in runs]))
    if any(run.is_replay for run in runs) and clicks < _PRECISE_CLICKS:
        said.append(
            f"Too few accepted clicks to tell agents apart: a typical run has {clicks:.0f}, "
            f"and about {_PRECISE_CLICKS} are needed to know a click rate to within 10%."
        )
    return said


def _is_replay(metric: Metric, totals: Totals) -> bool:
    return bool(metric.replayed or totals.accepted < totals.rounds)


def _enough_events(totals: Totals, periods: Floats) -> bool:
    if totals.accepted < _FEWEST_EVENTS:
        return False
    clicks = max(totals.reward, totals.accepted * totals.baseline / totals.rounds)
    weights = Totals(*periods.T).weight
    spread = not len(weights) or weights.sum() ** 2 >= _FEWEST_PERIODS * (weights**2).sum()
    return bool(clicks >= _FEWEST_CLICKS and spread)


def _normalised(metric: Metric, totals: Floats) -> Floats:
    """Anchored at what a random policy and the oracle earn on the same rounds."""
    own = Totals(*totals.T)
    best = own.reward + own.regret
    anchors = [
        own._replace(reward=reward, weighted_reward=reward, regret=best - reward)
        for reward in (own.baseline, best)
    ]
    score, chance, oracle = metric.score(np.array([own, *anchors]).transpose(0, 2, 1))
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.asarray((score - chance) / (oracle - chance))
