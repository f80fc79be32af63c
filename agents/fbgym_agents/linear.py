"""The agents with no latent factors, under the module name that release 0.1 documents."""

from fbgym_agents import CoLin, GOBLin, Greedy, LinTS, LinUCB, SharedLinUCB

__all__ = ["CoLin", "GOBLin", "Greedy", "LinTS", "LinUCB", "SharedLinUCB"]
