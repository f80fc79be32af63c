"""Learning the priors' variances, by their marginal likelihood."""

from dataclasses import dataclass

import numpy as np

from fbgym.arrays import Floats, Ints
from fbgym_agents.fusion.sides import Side

_DOUBT = 1.3  # the standard deviation of a variance's logarithm about that of its first guess
_MOST_CHANGE = 2.0  # the factor by which one step may change a variance


@dataclass(frozen=True, eq=False)
class Variances:
    """The first guesses for an array of priors, and which of its cells share one variance."""

    guesses: Floats
    ties: Ints  # a label for each cell; 0 where the variance is not learned

    def learn(self, priors: Floats, side: Side) -> None:
        """Move `priors` by one step of Fisher scoring."""
        known = side.precisions * side.variances()  # γ: the share that rewards have determined
        members = (np.arange(len(priors))[:, None] == side.kinds).astype(np.float32)
        free = self.ties > 0
        squares, count, information = (
            np.bincount(self.ties.ravel(), (members @ cells).ravel())[self.ties[free]]
            for cells in (side.means**2, known, known**2)
        )
        now, firmness = priors[free], 2 / _DOUBT**2
        # Twice the slope of the log posterior in log(variance), over twice its curvature.
        slope = squares / now - count - firmness * np.log(now / self.guesses[free])
        priors[free] *= (1 + slope / (information + firmness)).clip(1 / _MOST_CHANGE, _MOST_CHANGE)
