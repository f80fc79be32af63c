"""What is known of the users' tastes φ_u = Θ w_u, held in the cheapest form that W allows.

    independent   W = I: a small problem for each user
    small         W of low rank, and a tiny state
    coupled       any other W, exactly
    separate      an exact form for each component of the graph
    factored      an approximation for graphs of any size

`graph` chooses among the exact forms.
"""

from typing import Protocol

from fbgym.arrays import Floats


class Tastes(Protocol):
    size: int  # D

    def belief(self, user: int) -> Floats:
        """The belief about the user's taste, valid until the next call. See `beliefs`."""

    def learn(self, user: int, context: Floats, reward: float) -> Floats:
        """With g = w_u ⊗ context: A += g gᵀ and b += reward · g.

        Gives an array whose last row is the user's new taste.
        """

    def influencers(self, user: int) -> tuple[Floats, Floats]:
        """Rows θ_j and weights w_j such that the user's taste is Σ w_j θ_j."""
