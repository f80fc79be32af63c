"""Boosted trees on counters and features."""

from fbgym_agents.trees.agent import BoostedTrees

__all__ = ["BoostedTrees"]
