"""The `fusion` agent. docs/agents/fusion.md gives its model."""

from fbgym_agents.fusion.agent import Fusion

__all__ = ["Fusion"]
