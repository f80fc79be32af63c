"""From the command's words to tasks and configs."""

import json
import re
from collections.abc import Collection, Iterable
from typing import Any

from fbgym import checks
from fbgym.errors import SettingError
from fbgym.execution.jobs import AgentConfig, Task
from fbgym.experiments.tuned import tuned_params
from fbgym.registry import agent_parameters, built_in_agents, is_built_in

_PYTHON_WORDS = {"True": True, "False": False, "None": None}


def parse_settings(pairs: Iterable[str] | None) -> dict[str, Any]:
    settings = {}
    for pair in pairs or ():
        name, equals, text = (part.strip() for part in pair.partition("="))
        if not (name and equals):
            raise SettingError(f"A setting is written NAME=VALUE, not {pair!r}")
        value = _value(text)
        is_folder = name == "data_dir" and isinstance(value, int | float)  # one named 2024
        settings[name] = text if is_folder else value
    return settings


def _value(text: str) -> Any:
    try:
        return json.loads(re.sub(r"^(-?)\.(?=\d)", r"\g<1>0.", text))  # people also type .5
    except ValueError:
        return _PYTHON_WORDS.get(text, text)


def parse_task(env_id: str, env_params: Iterable[str] | None) -> Task:
    return Task(env_id, parse_settings(env_params))


def parse_agents(
    agents: Iterable[str] | None, params: Iterable[str] | None = None, tuned_for: str | None = None
) -> list[AgentConfig]:
    """An agent's own settings override `AGENT.NAME=`, then `NAME=`, then the tuned ones."""
    labels = list(agents or built_in_agents())
    words = [re.split(r"\s+(?=\w+=)", label.strip()) for label in labels]
    names = [name for name, *_ in words]
    chosen: dict[str, dict[str, Any]] = {name: {} for name in names}
    if tuned_for is not None:
        for name in filter(is_built_in, chosen):
            chosen[name] |= tuned_params(name, tuned_for)
    for key, value in sorted(parse_settings(params).items(), key=lambda pair: "." in pair[0]):
        owner, _, parameter = key.rpartition(".")
        for name in [_named(owner, chosen)] if owner else _takers(parameter, chosen):
            chosen[name][parameter] = value
    return [
        AgentConfig(name, chosen[name] | parse_settings(own), label)
        for label, (name, *own) in zip(labels, words, strict=True)
    ]


def untuned_notes(configs: Iterable[AgentConfig]) -> list[str]:
    """A line for each agent that `--tuned` leaves at its defaults."""
    return [
        f"{each.label} keeps its defaults: --tuned is for built-in agents. Pass the settings that "
        f'`fbgym tune` prints as --agent "{each.label} NAME=VALUE".'
        for each in configs
        if not (each.params or is_built_in(each.agent))
    ]


def _named(owner: str, agents: Collection[str]) -> str:
    """An agent by its full name, or by its class if no other has that."""
    namesakes = [agent for agent in agents if agent.endswith(f":{owner}")]
    if owner in agents or not namesakes:
        return checks.known("agent", owner, agents)
    if len(namesakes) > 1:
        raise SettingError(f"{owner} may be {' or '.join(namesakes)}. Give the name in full.")
    return namesakes[0]


def _takers(parameter: str, agents: Iterable[str]) -> list[str]:
    taken = {agent: agent_parameters(agent) for agent in agents}
    takers = [
        agent
        for agent, own in taken.items()
        if any(each.name == parameter or each.kind is each.VAR_KEYWORD for each in own)
    ]
    if not takers:
        checks.known(
            "parameter", parameter, sorted({p.name for own in taken.values() for p in own})
        )
    return takers
