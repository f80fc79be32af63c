"""The other libraries' set-ups, and the grids from which their settings were chosen."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from benchmarks.peers.agents import Coba, Gittins, VowpalWabbit
from fbgym.registry import AgentClass


@dataclass(frozen=True)
class Peer:
    library: str
    agent: AgentClass
    personal: bool  # whether it is told who the user is
    settings: Mapping[str, Any]  # the best of the library's grid; see `benchmarks.peers.settings`

    @property
    def params(self) -> dict[str, Any]:
        return {"personal": self.personal, **self.settings}


_LONG_MEMORY = {"bits": 18, "forgetfulness": 0.99999}

PEERS = {
    "vw": Peer("vw", VowpalWabbit, False, {"learning_rate": 0.5}),
    "vw-users": Peer("vw", VowpalWabbit, True, {"learning_rate": 0.5}),
    "gittins": Peer("gittins", Gittins, False, {"epsilon": 0.002, **_LONG_MEMORY}),
    "gittins-users": Peer("gittins", Gittins, True, {"epsilon": 0.01, **_LONG_MEMORY}),
    "coba": Peer("coba", Coba, False, {"alpha": 1.0}),
    "coba-users": Peer("coba", Coba, True, {"alpha": 0.1}),
}

GRIDS: Mapping[str, Mapping[str, Sequence[Any]]] = {
    "vw": {"learning_rate": (0.01, 0.03, 0.1, 0.5, 2.0)},
    "gittins": {
        "bits": (12, 18),
        "epsilon": (0.002, 0.01, 0.05),
        "forgetfulness": (0.999, 0.99999),
    },
    "coba": {"alpha": (0.1, 0.3, 1.0)},
}
