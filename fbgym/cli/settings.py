"""From the command's words to the arguments of the public calls."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from fbgym.errors import SettingError
from fbgym.execution.jobs import AgentConfig, Task
from fbgym.experiments.design import BASELINES, agent_configs, owners, parse_value
from fbgym.experiments.design import parse_settings as parse_settings


def parse_task(env_id: str, env_params: Iterable[str] | None) -> Task:
    return Task(env_id, parse_settings(env_params))


def parse_agents(
    agents: Iterable[str] | None, params: Iterable[str] | None = None
) -> list[AgentConfig]:
    """An agent's own settings override `AGENT.NAME=`, which overrides `NAME=`."""
    configs = agent_configs(list(agents or [BASELINES]))
    shared: dict[str, dict[str, Any]] = {config.label: {} for config in configs}
    for key, value in sorted(parse_settings(params).items(), key=lambda pair: "." in pair[0]):
        for config in owners(key, configs):
            shared[config.label][key.rpartition(".")[2]] = value
    return [replace(each, params={**shared[each.label], **each.params}) for each in configs]


def parse_sweep(sweeps: Iterable[str] | None) -> dict[str, list[Any]]:
    """From KEY=A,B,C, or KEY=[A, B, C] in JSON."""
    parsed = {}
    for sweep in sweeps or ():
        key, _, text = (part.strip() for part in sweep.partition("="))
        if not (key and text):
            raise SettingError(f"A sweep is written KEY=A,B,C, not {sweep!r}")
        if key in parsed:
            raise SettingError(f"{key} is swept twice")
        if not isinstance(values := parse_value(text), list):
            values = [parse_value(part.strip()) for part in text.strip("[],").split(",")]
        parsed[key] = values
    return parsed
