"""The off-policy estimators. Each is a mean, over the log's rows, of a few numbers for each row."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fbgym.arrays import Floats, Ints
from fbgym.offline.intervals import Clusters, Estimate

ESTIMATORS = ("ips", "snips", "dm", "dr", "dr-shrunk")
BIASED = ("dm", "dr-shrunk")  # however long the log is, or for as long as weights are clipped
RECOMMENDED = "dr"  # by the study in docs/off-policy.md


@dataclass(frozen=True, eq=False)
class Terms:
    """All that the estimators need to know of one policy, for each of n rows."""

    rewards: Floats
    weights: Floats  # π(a | x) / p: the policy's probability of the logged item over the log's
    predicted: Floats  # q(x, a): the reward model's prediction for the logged item
    direct: Floats  # Σ_b π(b | x) q(x, b): its prediction for the policy's pick
    unsupported: float = 0.0  # the share of its picks that the log is known never to show

    def estimate(self, estimator: str, clusters: Clusters) -> Estimate:
        match estimator:
            case "ips":
                return clusters.mean(self.weights * self.rewards)
            case "snips":
                return clusters.mean(self.weights * self.rewards, self.weights)
            case "dm":
                return clusters.mean(self.direct)
            case "dr":
                return clusters.mean(self.direct + self.weights * self._residuals)
            case _:
                return clusters.mean(
                    self.direct + self.weights.clip(0, self.clip) * self._residuals
                )

    @cached_property
    def clip(self) -> float:
        """Where `dr-shrunk` clips the weights: the power of 2 of least estimated squared error.

        This is the pessimistic shrinkage of Su et al. 2020. The bias of each choice is estimated
        by its distance from `dr`.
        """
        bins = np.ceil(np.log2(self.weights.clip(min=1))).astype(np.intp)  # w ≤ 2 ** bin
        clips, corrections = 2.0 ** np.arange(bins.max() + 1), self.weights * self._residuals

        def above(values: Floats) -> Floats:
            """For each clip, the sum over the rows whose weight exceeds it."""
            sums: Floats = np.bincount(bins, values)[::-1].cumsum()[::-1]
            return np.append(sums[1:], 0)

        bias = above(corrections) - clips * above(self._residuals)
        variance_saved = above(corrections**2) - clips**2 * above(self._residuals**2)
        return float(clips[np.argmin(bias**2 - variance_saved)])

    @property
    def _residuals(self) -> Floats:
        return self.rewards - self.predicted


def terms_of(
    slots: Ints, propensities: Floats, probabilities: Floats, predictions: Floats
) -> tuple[Floats, Floats, Floats]:
    """The weights, `predicted` and `direct` of some rows, from (rows, slots) tables."""
    logged = np.arange(len(slots)), slots
    direct = np.einsum("ij,ij->i", probabilities, predictions, dtype=np.float64)
    return probabilities[logged] / propensities, predictions[logged], direct
