"""Every agent's time and memory."""

from benchmarks import workloads
from benchmarks.common import AGENTS, SCALES, SIZES, Timed, peak_bytes, require_agent, version_of
from benchmarks.workloads import WORLDS, world_size

version = version_of("agents", "workloads")

_SHAPES = {
    "5 features": {"n_features": 5},
    "200 features": {"n_features": 200},
    "2 candidates": {"n_candidates": 2},
    "500 candidates": {"n_candidates": 500},
    "10 users": {"n_users": 10},
    "10,000 users": {"n_users": 10_000},
}


class Run(Timed):
    """Building an agent, and 1,000 rounds. Tenfold has ten times the users, items and rounds."""

    param_names = ("agent", "world", "size")
    params = (AGENTS, list(WORLDS), SIZES)

    def setup(self, agent: str, world: str, size: str) -> None:
        require_agent(agent)
        scale = SCALES[size]
        self.play = workloads.playing(
            agent, WORLDS[world], horizon=1000 * scale, **world_size(scale)
        )

    def time_run(self, *_: str) -> None:
        self.play()

    def track_peak_memory(self, *_: str) -> int:
        return peak_bytes(self.play)


class Shapes(Timed):
    """The same for 500 rounds, at sizes of the simulator that nothing was tuned to."""

    param_names = ("agent", "shape")
    params = (AGENTS, list(_SHAPES))

    def setup(self, agent: str, shape: str) -> None:
        require_agent(agent)
        self.play = workloads.playing(agent, WORLDS["simulator"], horizon=500, **_SHAPES[shape])

    def time_run(self, *_: str) -> None:
        self.play()


class _Kernel(Timed):
    """500 calls on the simulator, with no environment in the clock."""

    param_names = ("agent", "size")
    params = (AGENTS, SIZES)


class Act(_Kernel):
    def setup(self, agent: str, size: str) -> None:
        require_agent(agent)
        self.act = workloads.acting(agent, WORLDS["simulator"], **world_size(SCALES[size]))

    def time_act(self, *_: str) -> None:
        self.act()


class Update(_Kernel):
    def setup(self, agent: str, size: str) -> None:
        require_agent(agent)
        self.update = workloads.updating(agent, WORLDS["simulator"], **world_size(SCALES[size]))

    def time_update(self, *_: str) -> None:
        self.update()
