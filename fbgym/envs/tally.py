"""An episode's running totals, from which every score, curve and interval is derived."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from fbgym.arrays import Floats, Ints
from fbgym.envs.metrics import Totals
from fbgym.envs.source import Source

WINDOW = 2000  # accepted events in one point of a replay's curve
MOST_GROUPS = 20
_MOST_CHECKPOINTS = 255
_WIDTH = len(Totals._fields)


class Tally:
    """Totals over the scored rounds: so far, at checkpoints, and by group of users."""

    def __init__(self, source: Source) -> None:
        self._totals = np.zeros(_WIDTH)
        self._checkpoints, self._windows = np.zeros((2, 0, _WIDTH))
        self._stride = 1  # the rounds between checkpoints
        fixed_users = source.user_ids is not None and not source.in_log_order
        self._groups = np.zeros((min(MOST_GROUPS, source.problem.n_users) * fixed_users, _WIDTH))

    def add(self, users: Ints, outcomes: Mapping[str, Any]) -> None:
        """Count consecutive rounds, given their users and what `Outcomes.of` found."""
        accepted, weight, scored = outcomes["accepted"], outcomes["weight"], outcomes["scored"]
        rewards = outcomes["rewards"] * accepted
        regret = outcomes.get("regret", np.nan)
        terms = Totals(1, accepted, rewards, rewards * weight, weight, outcomes["baseline"], regret)
        table = np.empty((_WIDTH, len(users)))
        for row, term in zip(table, terms, strict=True):
            row[:] = term
        if not scored.all():
            table, users, accepted = table[:, scored], users[scored], accepted[scored]
        if not len(users):
            return
        if n_groups := len(self._groups):
            groups = users % n_groups
            self._groups += np.transpose([np.bincount(groups, row, n_groups) for row in table])

        # Adding round by round makes the sums independent of how the rounds come in blocks.
        before = int(self._totals[0])
        table[:, 0] += self._totals
        running = table.cumsum(axis=1).T
        self._totals = running[-1].copy()
        while (before + len(users)) // self._stride > _MOST_CHECKPOINTS:
            self._checkpoints, self._stride = self._checkpoints[1::2], 2 * self._stride
        due = running[-(before + 1) % self._stride :: self._stride]
        self._checkpoints = np.concatenate([self._checkpoints, due])
        counts = Totals(*running.T).accepted
        if counts[-1] >= (next_count := WINDOW * (len(self._windows) + 1)):
            ends = counts.searchsorted(np.arange(next_count, counts[-1] + 1, WINDOW))
            self._windows = np.concatenate([self._windows, running[ends]])

    def totals(self) -> Totals:
        return Totals(*self._totals.tolist())

    def checkpoints(self) -> Floats:
        """Rows of totals at evenly spaced checkpoints; the last is for all the rounds."""
        earlier = self._checkpoints[self._checkpoints[:, 0] < self._totals[0]]
        return np.vstack([earlier, self._totals])

    def windows(self) -> Floats:
        """Rows of totals after each window of accepted events."""
        return self._windows.copy()

    def groups(self) -> Floats:
        """A row of totals for each group of users: user u is in group u mod 20.

        It has no rows for a simulator or a replay, whose users are not one fixed sample.
        """
        return self._groups.copy()
