"""What is known of the users' tastes φ_u = Θ w_u, held in the cheapest form that W allows."""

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
