"""The agents with latent factors, under the module name that release 0.1 documents."""

from fbgym_agents import ALSEpsilonGreedy, FactorUCB, FactorUCBNoGraph, SparseFactorUCB

__all__ = ["ALSEpsilonGreedy", "FactorUCB", "FactorUCBNoGraph", "SparseFactorUCB"]
