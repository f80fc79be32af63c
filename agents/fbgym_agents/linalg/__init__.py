"""The fast linear algebra below the agents. Nothing here decides what an agent does.

    totals, ridge           sums for each item, and independent ridge regressions
    components, particles   the graph of `club`, and the particles of `pts`

The rest implements `UserPosterior`, in the cheapest form that the mixing matrix W allows:

    independent   W = I: a small problem for each user
    small         W of low rank, and a tiny state
    coupled       any other W, exactly
    separate      an exact form for each component of the graph
    factored      an approximation for graphs of any size
    graph         chooses among the exact forms
"""

from typing import Protocol

from fbgym.arrays import Floats


class UserPosterior(Protocol):
    """The Gaussian posterior of every user's preference vector φ_u = Θ w_u.

    Callers check that a user is in range.
    """

    size: int  # D, the length of φ

    def of(self, user: int) -> Floats:
        """(D + 1, D): the rows of φ's covariance, then its mean. Valid until the next call."""

    def learn(self, user: int, context: Floats, reward: float) -> Floats:
        """With g = w_u ⊗ context: A += g gᵀ and b += reward · g.

        Gives an array whose last row is the new mean of φ.
        """

    def influencers(self, user: int) -> tuple[Floats, Floats]:
        """Rows θ_j and weights w_j such that the mean of φ is Σ w_j θ_j."""
