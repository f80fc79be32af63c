"""Vowpal Wabbit's contextual bandit: SquareCB on hashed ids, features and their products."""

import re
import tempfile
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from vowpalwabbit import PredictionType, Workspace

from fbgym import Observation, Problem, Range, SearchSpace, SettingError, checks
from fbgym.arrays import Floats
from fbgym_agents.contexts import ContextualAgent, without_padding

_INTERACTIONS = re.compile(r" *([ucia]{2,3}( +|$))*")
# A parsed example takes 32 kB. A round parses at most one user, but perhaps every item on offer.
_CACHED_USERS, _CACHED_ITEMS = 2**11, 2**14


class VowpalWabbit(ContextualAgent):
    """Vowpal Wabbit's SquareCB, on a linear model of ids, features and their products.

    The namespaces are `u` (user id), `c` (context), `i` (item id) and `a` (item features).
    `arguments` is the command line that it runs.
    """

    search_space: ClassVar[SearchSpace] = {
        "learning_rate": Range(0.01, 3.0, log=True),
        "gamma_scale": Range(1.0, 10_000.0, log=True),
        "interactions": ("", "ua", "ci", "ua ca ci"),
    }

    def __init__(
        self,
        problem: Problem,
        rng: np.random.Generator,
        learning_rate: float = 0.1,
        gamma_scale: float = 100.0,
        interactions: str = "ua ca ci",
        graph_dim: int = 16,
    ) -> None:
        if not isinstance(interactions, str) or not _INTERACTIONS.fullmatch(interactions):
            raise SettingError(
                "interactions must be pairs or triples of the namespaces u, c, i and a, such as "
                f"'ua ci', not {interactions!r}"
            )
        super().__init__(problem, rng, graph_dim)
        self.arguments = [
            *(
                "--cb_explore_adf",
                "--squarecb",
                "--ftrl",
                "--ftrl_beta=1",
                "--quiet",
                "--bit_precision=20",
            ),
            f"--gamma_scale={checks.positive('gamma_scale', gamma_scale)}",
            f"--ftrl_alpha={checks.positive('learning_rate', learning_rate)}",
            *(f"--interactions={group}" for group in interactions.split()),
        ]
        self._open(self.arguments)

    def probabilities(self, obs: Observation) -> Floats:
        offered = obs["mask"].nonzero()[0]
        items, features = self.items_of(obs)[offered].tolist(), self.features_of(obs)
        # One example cannot stand in two slots, so an offer that repeats an item is parsed afresh.
        parse = (
            self._item_example if len(set(items)) == len(items) else self._item_example.__wrapped__
        )
        examples = map(parse, items, _rows_as_bytes(features.take(offered, axis=0)))
        chances = np.zeros(len(obs["mask"]))
        chances[offered] = self._model.predict(
            [self._shared_example(obs), *examples], PredictionType.ACTION_PROBS
        )
        chances /= chances.sum()  # they were rounded to single precision
        return chances

    def scores(self, obs: Observation) -> Floats:
        """A slot drawn from `probabilities` comes first, and the rest follow by their chances."""
        chances = self.probabilities(obs)
        edges = chances.cumsum()
        chances[edges.searchsorted(self.chooser.uniform() * edges[-1], "right")] += 1
        return without_padding(chances, obs["items"])

    def update(self, obs: Observation, action: int, reward: float) -> None:
        """SquareCB regresses the shown item's cost with no importance weight: one line will do."""
        if (item := self.shown_item(obs, action, reward)) >= 0:
            line = self._item_example(item, self.features_of(obs)[action].tobytes()).line
            labelled = self._model.example(f"0:{-float(reward)}:1 {line}")
            self._model.learn([self._shared_example(obs), labelled])

    def __getstate__(self) -> dict[str, Any]:
        """A workspace cannot be pickled, so the bytes of its model file stand in for it."""
        with tempfile.TemporaryDirectory() as folder:
            self._model.save(path := Path(folder, "model"))
            saved = {"_model": path.read_bytes(), "_user_example": None, "_item_example": None}
        return vars(self) | saved

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        with tempfile.TemporaryDirectory() as folder:
            (path := Path(folder, "model")).write_bytes(state["_model"])
            self._open(
                [*self.arguments, "--preserve_performance_counters", f"--initial_regressor={path}"]
            )

    def _open(self, arguments: list[str]) -> None:
        """Parsing is most of Vowpal Wabbit's time, so a user or an item is parsed only once."""
        self._model: Any = Workspace(arg_list=arguments)
        self._user_example = lru_cache(_CACHED_USERS)(
            partial(_parse, self._model, "shared |u u{} |c")
        )
        self._item_example = lru_cache(_CACHED_ITEMS)(partial(_parse, self._model, "|i i{} |a"))

    def _shared_example(self, obs: Observation) -> Any:
        return self._user_example(obs["user"], self.context_of(obs)[1:].tobytes())


def _parse(model: Any, start: str, index: int, features: bytes) -> Any:
    values = enumerate(np.frombuffer(features, np.float32).tolist())
    line = " ".join([start.format(index), *(f"{at}:{value:.7g}" for at, value in values if value)])
    example = model.example(line)
    example.line = line
    return example


def _rows_as_bytes(features: Floats) -> list[bytes]:
    if not features.size:
        return [b""] * len(features)
    rows: list[bytes] = features.view(f"V{features[0].nbytes}").ravel().tolist()
    return rows
