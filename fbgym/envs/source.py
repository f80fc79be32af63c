"""A source: all that is particular to one world or data set."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from fbgym import checks
from fbgym.arrays import Floats, Ints, Labels
from fbgym.envs.checked import checked_arrivals, checked_features, checked_graph, checked_rounds
from fbgym.envs.metrics import CLICK_RATE_RATIO as CLICK_RATE_RATIO
from fbgym.envs.metrics import REGRET as REGRET
from fbgym.envs.metrics import REWARD_RATIO as REWARD_RATIO
from fbgym.envs.metrics import Metric as Metric
from fbgym.envs.rounds import Rounds, first
from fbgym.envs.sources.graphs import renumbered_views
from fbgym.errors import DataError
from fbgym.origins import Origin
from fbgym.problem import Problem
from fbgym.seeding import stable_stream

# Sources draw this many rounds at a time. It orders the draws, so it is part of every protocol.
BLOCK = 1024
MAX_CANDIDATES = 10_000
MAX_HORIZON = 1_000_000_000  # of a simulator


@dataclass(frozen=True, kw_only=True, eq=False)
class Source:
    """The rounds of a task and how they are scored. For your own, see `Source.simulator`."""

    problem: Problem
    metric: Metric
    item_features: Floats  # (n_items, d), float32
    # Yields at least `problem.horizon` rounds, which do not depend on the horizon. Picklable.
    draw: Callable[[np.random.RandomState], Iterator[Rounds]]
    arrivals: Ints  # (n_users,): in proportion to each user's share of the rounds
    # Turns real expected rewards into probabilities of a click, which slates need. Picklable.
    click_chances: Callable[[Floats], Floats] | None = None
    user_feature_limit: float = 1.0  # no user feature is larger in size
    in_log_order: bool = False  # a replay: rounds keep their places in time
    evolves: bool = False  # items or tastes change during an episode, so rounds keep their order
    real_log: bool = False  # seeds do not vary it, so intervals come from its blocks of time
    user_ids: Labels | None = None  # the data's own ids, by index
    item_ids: Labels | None = None
    item_names: Labels | None = None
    digest: str = ""  # of integer data that the first rounds do not show, for the fingerprint
    notes: tuple[str, ...] = ()  # what a reader of the scores should know, such as dropped rows
    learning_users: Ints | None = None  # the two groups of a cold or warm start
    testing_users: Ints | None = None

    @staticmethod
    def simulator(
        draw: Callable[[np.random.RandomState], Iterator[Rounds]],
        *,
        n_users: int,
        item_features: Any,
        n_candidates: int,
        horizon: int,
        clicks: bool = False,
        graph: Any = None,
        metric: Metric = REGRET,
        **fields: Any,
    ) -> "Source":
        """A source whose `draw(rng)` yields `Rounds.of(...)`, with all users equally frequent.

        `graph[v, u]` is how much user v influences user u. `fields` are further ones of `Source`.
        """
        features, n_users = checked_features(item_features), checks.count("n_users", n_users)
        influence, adjacency = renumbered_views(checked_graph(graph, n_users), np.arange(n_users))
        problem = Problem(
            n_users=n_users,
            n_items=len(features),
            n_candidates=checks.count("n_candidates", n_candidates, most=MAX_CANDIDATES),
            n_features=features.shape[1],
            horizon=checks.count("horizon", horizon, most=MAX_HORIZON),
            influence=influence,
            adjacency=adjacency,
            clicks=clicks,
            max_feature_norm=longest_row(features),
        )
        fields["arrivals"] = checked_arrivals(fields.get("arrivals", [1] * n_users), n_users)
        draw = partial(checked_rounds, draw, problem)
        return Source(problem=problem, metric=metric, item_features=features, draw=draw, **fields)

    def episode(self, seed: int) -> Iterator[Rounds]:
        horizon, drawn = self.problem.horizon, 0
        for block in first(horizon, self.draw(stable_stream(seed, "rounds"))):
            drawn += len(block)
            yield block
        if drawn < horizon:
            raise DataError(f"The source ran out after {drawn:,} of its {horizon:,} rounds")

    @property
    def step_size(self) -> int:
        """About how many numbers one step's observation holds."""
        problem = self.problem
        return (problem.batch_size or 1) * problem.n_candidates * (problem.n_features + 2)

    def features_of(self, items: Ints) -> Floats:
        """A fresh array of the items' features, with zeros in padded slots."""
        return self._padded_features.take(items, axis=0)

    @cached_property
    def origin(self) -> Origin:
        """What the indexes of users and items stand for."""
        problem = self.problem
        return Origin(
            np.arange(problem.n_users) if self.user_ids is None else self.user_ids,
            np.arange(problem.n_items) if self.item_ids is None else self.item_ids,
            self.item_features,
            problem.n_candidates,
            problem.n_user_features,
            self.digest,
        )

    @cached_property
    def _padded_features(self) -> Floats:
        return np.pad(self.item_features, [(0, 1), (0, 0)])  # -1 finds the last row


def horizon_within(horizon: int | None, available: int, default: int | None = None) -> int:
    """The horizon of a source that has only `available` rounds."""
    if horizon is None:
        return min(available, default or available)
    return checks.count("horizon", horizon, most=available)


def longest_row(features: Floats) -> float:
    return float(np.sqrt(np.einsum("ij,ij->i", features, features, dtype=np.float64).max()))
