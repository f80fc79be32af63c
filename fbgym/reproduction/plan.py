"""What is run: each experiment's environment, agents and seeds."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any, TypeAlias

from fbgym.datasets.lastfm import LASTFM
from fbgym.datasets.locate import locate
from fbgym.datasets.yahoo.files import find_days
from fbgym.errors import DataNotFoundError, SettingError
from fbgym.execution.jobs import AgentConfig, Task
from fbgym.experiments.design import settings_text
from fbgym.experiments.running import Condition
from fbgym.experiments.tuned import tuned_params
from fbgym.registry import is_built_in

FACTORUCB, NO_GRAPH, COLIN, GOBLIN = "factorucb", "factorucb-no-graph", "colin", "goblin"
CLUB, ALS, PTS = "club", "als-egreedy", "pts"
AGENTS = (FACTORUCB, NO_GRAPH, COLIN, GOBLIN, CLUB, ALS, PTS)

TRUE_DIMENSION = 5
DIMENSIONS = range(1, 8)
Widths: TypeAlias = tuple[float | str, float | str]  # α_u and α_a
_ALPHAS = 0.01, 0.1, 1  # across the range that tuning searches
GRID: tuple[Widths, ...] = tuple(product(_ALPHAS, _ALPHAS))
THEORY: Widths = ("theory", "theory")

# For each experiment: its id, its number of seeds, and its horizon in a quick reproduction.
# Seeds are as many as an hour on two cores allows.
SIZES = {
    "simulator": ("SyntheticFactor-v0", 10, 4_000),
    "top": ("SyntheticFactor-v0", 5, 4_000),
    "bottom": ("SyntheticFactor-v0", 5, 4_000),
    "widths": ("SyntheticFactor-v0", 5, 4_000),
    "diverse": ("SyntheticDiverse-v0", 5, 4_000),
    "lastfm": ("LastFM-v0", 5, 4_000),
    "lastfm-cold": ("LastFMCold-v0", 5, 4_000),
    "lastfm-warm": ("LastFMWarm-v0", 5, 4_000),
    "strict": ("LastFMStrict-v0", 5, 4_000),
    "yahoo": ("YahooReplaySim-v0", 5, 160_000),
    "yahoo-cold": ("YahooReplaySimCold-v0", 3, 80_000),
    "yahoo-warm": ("YahooReplaySimWarm-v0", 3, 80_000),
}
QUICK_SEEDS = 3


@dataclass(frozen=True)
class Experiment:
    task: Task
    configs: Sequence[AgentConfig]
    n_seeds: int

    @property
    def conditions(self) -> list[Condition]:
        return [Condition(self.task, config, range(self.n_seeds)) for config in self.configs]


@dataclass(frozen=True, kw_only=True)
class Plan:
    experiments: Mapping[str, Experiment]
    left_out: Mapping[str, str]  # the reason for each experiment that cannot be run
    extra_agents: Sequence[str] = ()  # the labels of agents beyond the paper's
    yahoo_days: Sequence[int] = ()  # of the real log; none if the simulated one stands in
    quick: bool = False
    tuned: bool = True

    @property
    def n_runs(self) -> int:
        return sum(len(each.configs) * each.n_seeds for each in self.experiments.values())


def make_plan(
    names: Iterable[str],
    extra_agents: Sequence[AgentConfig] = (),
    *,
    quick: bool = False,
    tuned: bool = True,
) -> Plan:
    """At full size, a run is the very one that `fbgym compare ENV --tuned` makes and stores."""
    wanted = sorted(set(names), key=list(SIZES).index)
    extra_agents = [extra for extra in extra_agents if extra.label not in AGENTS]
    left_out = _without_lastfm([name for name in wanted if SIZES[name][0].startswith("LastFM")])
    days = [file.day for file in find_days() if file.day > 1]  # the first day is for tuning
    days = days[:1] if quick else days
    return Plan(
        experiments={
            name: _experiment(name, extra_agents, days, quick, tuned)
            for name in wanted
            if name not in left_out
        },
        left_out=left_out,
        extra_agents=[extra.label for extra in extra_agents],
        yahoo_days=days,
        quick=quick,
        tuned=tuned,
    )


def with_dimension(dimension: int) -> AgentConfig:
    own = {} if dimension == TRUE_DIMENSION else {"latent_dim": dimension}
    return _variant(FACTORUCB, own)


def with_widths(agent: str, widths: Widths) -> AgentConfig:
    return _variant(agent, {"alpha_user": widths[0], "alpha_item": widths[1]})


def _variant(agent: str, own: Mapping[str, Any]) -> AgentConfig:
    return AgentConfig(agent, own, f"{agent} {settings_text(own)}".rstrip())


def _without_lastfm(names: Sequence[str]) -> dict[str, str]:
    try:
        if names:
            locate(LASTFM)
    except DataNotFoundError as error:
        return dict.fromkeys(names, " ".join(str(error).split()))
    return {}


def _experiment(
    name: str, extra_agents: Sequence[AgentConfig], days: Sequence[int], quick: bool, tuned: bool
) -> Experiment:
    env_id, n_seeds, quick_horizon = SIZES[name]
    configs = [_tuned(each, env_id) if tuned else each for each in _configs(name, extra_agents)]
    arguments: dict[str, Any] = {"hidden": "bottom"} if name == "bottom" else {}
    if quick:
        n_seeds, arguments["horizon"] = QUICK_SEEDS, quick_horizon
    if days and name.startswith("yahoo"):  # with the settings tuned on the simulated log
        env_id, n_seeds, arguments["days"] = env_id.replace("Sim", ""), 1, list(days)
    return Experiment(Task(env_id, arguments), configs, n_seeds)


def _configs(name: str, extra_agents: Sequence[AgentConfig]) -> list[AgentConfig]:
    if name in ("top", "bottom"):
        return [AgentConfig(GOBLIN), *map(with_dimension, DIMENSIONS)]
    if name == "widths":
        agents = FACTORUCB, NO_GRAPH
        varied = (with_widths(agent, widths) for agent in agents for widths in (THEORY, *GRID))
        return [*map(AgentConfig, agents), *varied]
    return [*map(AgentConfig, AGENTS), *extra_agents]


def _tuned(config: AgentConfig, env_id: str) -> AgentConfig:
    if not is_built_in(config.agent):
        return config
    try:
        params = tuned_params(config.agent, env_id)
    except SettingError as error:
        raise SettingError(f"{error} Or pass --untuned, for the agents' defaults.") from error
    return AgentConfig(config.agent, params | dict(config.params), config.label)
