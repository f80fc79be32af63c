"""The other libraries' set-ups, and the grids from which their settings were chosen."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from benchmarks.peers.agents import BareVowpalWabbit, Coba, Gittins
from benchmarks.peers.eager import EagerNeuralUCB
from fbgym.registry import AgentClass


@dataclass(frozen=True)
class Peer:
    library: str
    agent: AgentClass
    world: str  # where it is tuned: "simulator" if it ignores the user, or else "diverse"
    fixed: Mapping[str, Any]
    settings: Mapping[str, Any]  # the best of the library's grid; see `benchmarks.peers.settings`

    @property
    def params(self) -> dict[str, Any]:
        return {**self.fixed, **self.settings}


_PERSONAL, _LONG_MEMORY = {"personal": True}, {"bits": 18, "forgetfulness": 0.99999}

PEERS = {
    "vw-bare": Peer("vw", BareVowpalWabbit, "simulator", {}, {"learning_rate": 0.5}),
    "gittins": Peer("gittins", Gittins, "simulator", {}, {"epsilon": 0.002, **_LONG_MEMORY}),
    "gittins-users": Peer(
        "gittins", Gittins, "diverse", _PERSONAL, {"epsilon": 0.01, **_LONG_MEMORY}
    ),
    "coba": Peer("coba", Coba, "simulator", {}, {"alpha": 1.0}),
    "coba-users": Peer("coba", Coba, "diverse", _PERSONAL, {"alpha": 0.1}),
    "eager-neural-ucb": Peer(
        "eager", EagerNeuralUCB, "diverse", {}, {"alpha": 0.1, "weight_decay": 3e-4}
    ),
}

GRIDS: Mapping[str, Mapping[str, Sequence[Any]]] = {
    "vw": {"learning_rate": (0.01, 0.03, 0.1, 0.5, 2.0)},
    "eager": {"alpha": (0.01, 0.1), "weight_decay": (1e-5, 3e-4)},
    "gittins": {
        "bits": (12, 18),
        "epsilon": (0.002, 0.01, 0.05),
        "forgetfulness": (0.999, 0.99999),
    },
    "coba": {"alpha": (0.1, 0.3, 1.0)},
}
