"""The built-in agents, which `fbgym.make_agent` builds by name, and Koren's rating model.

Each class is imported on first use, so that no agent pays for another's libraries.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fbgym_agents.als_egreedy import ALSEpsilonGreedy as ALSEpsilonGreedy
    from fbgym_agents.club import CLUB as CLUB
    from fbgym_agents.colin import CoLin as CoLin
    from fbgym_agents.factorization.estimator import MatrixFactorization as MatrixFactorization
    from fbgym_agents.factorucb import FactorUCB as FactorUCB
    from fbgym_agents.factorucb import FactorUCBNoGraph as FactorUCBNoGraph
    from fbgym_agents.factorucb import SparseFactorUCB as SparseFactorUCB
    from fbgym_agents.fusion import Fusion as Fusion
    from fbgym_agents.goblin import GOBLin as GOBLin
    from fbgym_agents.item import ItemGreedy as ItemGreedy
    from fbgym_agents.item import ItemTS as ItemTS
    from fbgym_agents.item import ItemUCB as ItemUCB
    from fbgym_agents.lints import LinTS as LinTS
    from fbgym_agents.linucb import DisjointLinUCB as DisjointLinUCB
    from fbgym_agents.linucb import Greedy as Greedy
    from fbgym_agents.linucb import LinUCB as LinUCB
    from fbgym_agents.linucb import SharedLinUCB as SharedLinUCB
    from fbgym_agents.linucb_hybrid import HybridLinUCB as HybridLinUCB
    from fbgym_agents.logistic_ts import LogisticTS as LogisticTS
    from fbgym_agents.mf import RefittedMF as RefittedMF
    from fbgym_agents.neural_linear import NeuralLinear as NeuralLinear
    from fbgym_agents.neural_ts import NeuralTS as NeuralTS
    from fbgym_agents.neural_ucb import NeuralUCB as NeuralUCB
    from fbgym_agents.pts import ParticleThompson as ParticleThompson
    from fbgym_agents.random import Random as Random
    from fbgym_agents.trees import BoostedTrees as BoostedTrees
    from fbgym_agents.vw import VowpalWabbit as VowpalWabbit

_MODULES = {
    "ALSEpsilonGreedy": "als_egreedy",
    "CLUB": "club",
    "CoLin": "colin",
    "MatrixFactorization": "factorization.estimator",
    "FactorUCB": "factorucb",
    "FactorUCBNoGraph": "factorucb",
    "SparseFactorUCB": "factorucb",
    "Fusion": "fusion",
    "GOBLin": "goblin",
    "ItemGreedy": "item",
    "ItemTS": "item",
    "ItemUCB": "item",
    "LinTS": "lints",
    "DisjointLinUCB": "linucb",
    "Greedy": "linucb",
    "LinUCB": "linucb",
    "SharedLinUCB": "linucb",
    "RefittedMF": "mf",
    "ParticleThompson": "pts",
    "Random": "random",
    "HybridLinUCB": "linucb_hybrid",
    "LogisticTS": "logistic_ts",
    "NeuralLinear": "neural_linear",
    "NeuralTS": "neural_ts",
    "NeuralUCB": "neural_ucb",
    "BoostedTrees": "trees",
    "VowpalWabbit": "vw",
}

if not TYPE_CHECKING:
    __all__ = sorted(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'fbgym_agents' has no attribute {name!r}")
    return getattr(import_module(f"fbgym_agents.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return sorted(_MODULES)
