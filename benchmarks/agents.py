"""Every agent's time and memory."""

from benchmarks import workloads
from benchmarks.common import AGENTS, SCALES, SIZES, Timed, peak_bytes, require_agent, version_of
from benchmarks.workloads import WORLDS, world_size

version = version_of("agents", "workloads")


class Run(Timed):
    """`fbgym.evaluate` for 1,000 rounds. Tenfold has ten times the users, items and rounds."""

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
