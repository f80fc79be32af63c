"""Learning the priors' variances by their marginal likelihood, or empirical Bayes."""

from dataclasses import dataclass

import numpy as np

from fbgym.arrays import Floats, Ints
from fbgym_agents.fusion.sides import Side

_HYPERPRIOR = 1.3  # the standard deviation of a log variance about the log of its first guess
_MOST_CHANGE = 2.0  # the factor by which one step may change a variance


@dataclass(frozen=True, eq=False)
class Variances:
    """The first guesses for an array of priors, and which of its cells share one variance."""

    guesses: Floats
    ties: Ints  # a label for each cell; 0 where the variance is not learned

    def learn(self, priors: Floats, side: Side) -> None:
        """Move `priors` by one step of Fisher scoring."""
        determined = side.determined()
        members = (np.arange(len(priors))[:, None] == side.prior_rows).astype(np.float32)
        free = self.ties > 0
        squares, count, information = (
            np.bincount(self.ties.ravel(), (members @ cells).ravel())[self.ties[free]]
            for cells in (side.means**2, determined, determined**2)
        )
        now, precision = priors[free], 2 / _HYPERPRIOR**2
        # Twice the gradient of the log posterior in log(variance), over twice its curvature.
        gradient = squares / now - count - precision * np.log(now / self.guesses[free])
        priors[free] *= (1 + gradient / (information + precision)).clip(
            1 / _MOST_CHANGE, _MOST_CHANGE
        )
