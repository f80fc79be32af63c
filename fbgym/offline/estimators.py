"""The off-policy estimators. Each is a mean, over the log's rows, of a few numbers for each row."""

from dataclasses import dataclass

import numpy as np

from fbgym.arrays import Floats, Ints
from fbgym.offline.intervals import Clusters, Estimate

ESTIMATORS = ("ips", "snips", "dm", "dr", "dr-shrunk")
BIASED = ("dm", "dr-shrunk")
RECOMMENDED = "dr-shrunk"  # by the study in docs/off-policy.md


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
                return clusters.mean(self._doubly_robust(self.weights))
            case _:  # truncated at √n, which keeps it consistent (Ionides 2008)
                cap = np.sqrt(len(self.weights))
                return clusters.mean(self._doubly_robust(np.minimum(self.weights, cap)))

    def _doubly_robust(self, weights: Floats) -> Floats:
        return self.direct + weights * (self.rewards - self.predicted)


def terms_of(
    slots: Ints, propensities: Floats, probabilities: Floats, predictions: Floats
) -> tuple[Floats, Floats, Floats]:
    """The weights, `predicted` and `direct` of some rows, from (rows, slots) tables."""
    logged = np.arange(len(slots)), slots
    direct = np.einsum("ij,ij->i", probabilities, predictions, dtype=np.float64)
    return probabilities[logged] / propensities, predictions[logged], direct
