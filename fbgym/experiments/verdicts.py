"""The audit's verdicts: which abilities a task rewards, each with its evidence in a sentence."""

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from fbgym.envs.source import Source
from fbgym.execution.jobs import Failure
from fbgym.experiments import contests
from fbgym.experiments.contests import Referee, Side
from fbgym.experiments.predictors import Gain, Predictors

BY_PREDICTORS = ("learning", "personalisation", "content", "graph")
BY_CONTESTS = ("exploration", "late feedback", "ranking", "forgetting")
ABILITIES = BY_PREDICTORS + BY_CONTESTS

_MATERIAL = 0.05  # an ability must account for this share of the gain over chance
_SIGNIFICANCE = 0.001  # of a predictor's gain, which rests on many users

# How a verdict begins if it holds, and if it does not.
_WORDS = {
    "learning": ("rewards learning", "offers nothing that could be learned"),
    "personalisation": ("rewards personalisation", "cannot measure personalisation"),
    "content": ("rewards the use of item features", "cannot measure the use of item features"),
    "graph": ("rewards the use of its graph", "cannot measure the use of a graph"),
    "exploration": ("rewards exploration", "does not reward exploration"),
    "late feedback": ("measures the cost of late feedback", "cannot measure late feedback"),
    "ranking": ("rewards ranking", "cannot measure ranking"),
    "forgetting": ("rewards forgetting", "does not reward forgetting"),
}


class Verdict(NamedTuple):
    name: str  # one of ABILITIES
    holds: bool
    sentence: str


def predictor_verdicts(source: Source, seed: int, names: Collection[str]) -> Iterator[Verdict]:
    if not (names := [name for name in BY_PREDICTORS if name in names]):
        return
    by = Predictors(source, seed)
    whole = by.gain(by.personal, by.random)
    learns = whole.p_value < _SIGNIFICANCE

    def judged(name: str, gain: Gain, evidence: str) -> Verdict:
        if gain.p_value >= _SIGNIFICANCE:
            return _verdict(name, False, f"{evidence} has no significant gain")
        share = gain.mean / max(whole.mean, gain.mean)
        amount = f"gains {share:.0%} of what the best predictor gains over chance"
        return _verdict(name, learns and share >= _MATERIAL, f"{evidence} {amount}")

    for name in names:
        if name == "learning":
            result = f"earns {whole.mean:.2g} a round more than" if learns else "does not beat"
            yield _verdict(name, learns, f"on held-out pairs, a predictor {result} chance")
        elif name == "personalisation":
            gain = by.gain(by.personal, by.impersonal)
            yield judged(name, gain, "on held-out pairs, knowing the user")
        elif name == "content":
            gain = by.gain(by.by_content, by.random, over_items=True)
            yield judged(name, gain, "on held-out items, knowing their features")
        elif not source.problem.adjacency.sum():
            yield _verdict(name, False, "it has none")
        else:
            gain = by.gain(by.social, by.impersonal)
            yield judged(name, gain, "on held-out pairs, knowing the neighbours' rewards")


def contest_verdicts(
    source: Source, referee: Referee, chance: float, names: Collection[str]
) -> Iterator[Verdict]:
    problem, everyone = source.problem, contests.EXPLORING + contests.GREEDY

    def judged(name: str, first: Side, second: Side, hows: Sequence[str] = ("", "")) -> Verdict:
        contest = referee.contest(first, second)
        if isinstance(contest, Failure):
            return Verdict(name, False, f"There is no verdict on {name}, since {contest}")
        lead, best, sign = contest.lead, contest.first.estimate, source.metric.sign
        beats_chance = min(sign * (best.low - chance), sign * (best.high - chance)) > 0
        is_material = lead.mean >= _MATERIAL * abs(best.mean - chance)
        scores = [
            f"{each.runs[0].agent} scores {each.estimate.mean:,.{2 * (best.mean < 100)}f}{how}"
            for each, how in zip((contest.first, contest.second), hows, strict=True)
        ]
        unclear = ", which cannot be told apart" * (not lead.excludes_zero)
        holds = beats_chance and is_material and lead.low > 0
        return _verdict(name, holds, " and ".join(scores) + unclear)

    for name in (name for name in BY_CONTESTS if name in names):
        if name == "exploration":
            yield judged(name, Side(contests.EXPLORING), Side(contests.GREEDY))
        elif name == "forgetting":
            forgetting = Side(contests.forgetting(problem.horizon))
            yield judged(name, forgetting, Side(contests.REMEMBERING))
        elif name == "late feedback" and (problem.batch_size or 1) > 1:
            at_once = Side(everyone, (("batch_size", 1),))
            yield judged(name, at_once, Side(everyone), (" with rewards at once", " in batches"))
        elif name == "late feedback":
            yield _verdict(name, False, "each reward comes at once")
        elif (problem.slate_size or 1) > 1:
            yield judged(name, Side(contests.EXPLORING), Side(contests.REVERSED))
        else:
            yield _verdict(name, False, "it shows one item a round")


def _verdict(name: str, holds: bool, evidence: str) -> Verdict:
    return Verdict(name, bool(holds), f"This environment {_WORDS[name][not holds]}: {evidence}.")
