"""The built-in agents, which `fbgym.make_agent` builds by name, and Koren's rating model."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fbgym_agents.factorization.estimator import MatrixFactorization

__all__ = ["MatrixFactorization"]


def __getattr__(name: str) -> Any:
    if name != "MatrixFactorization":  # loaded on first use: agents need no scikit-learn
        raise AttributeError(f"module 'fbgym_agents' has no attribute {name!r}")
    return import_module("fbgym_agents.factorization.estimator").MatrixFactorization
