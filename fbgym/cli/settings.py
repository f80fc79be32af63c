"""From the command's words to tasks and entrants."""

import json
import re
from collections.abc import Iterable
from typing import Any

from fbgym import checks
from fbgym.errors import SettingError
from fbgym.evaluation.jobs import Entrant, Task
from fbgym.evaluation.tuned import tuned_params
from fbgym.registry import agent_parameters, built_in_agents, is_built_in

_PYTHON_WORDS = {"True": True, "False": False, "None": None}


def parse_settings(pairs: Iterable[str] | None) -> dict[str, Any]:
    settings = {}
    for pair in pairs or ():
        name, equals, text = (part.strip() for part in pair.partition("="))
        if not (name and equals):
            raise SettingError(f"A setting is written NAME=VALUE, not {pair!r}")
        settings[name] = _value(text)
    return settings


def _value(text: str) -> Any:
    try:
        return json.loads(re.sub(r"^(-?)\.(?=\d)", r"\g<1>0.", text))  # people also type .5
    except ValueError:
        return _PYTHON_WORDS.get(text, text)


def parse_task(env_id: str, env_params: Iterable[str] | None) -> Task:
    return Task(env_id, parse_settings(env_params))


def parse_entrants(
    agents: Iterable[str] | None, params: Iterable[str] | None = None, tuned_for: str | None = None
) -> list[Entrant]:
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
        for name in [checks.known("agent", owner, chosen)] if owner else _takers(parameter, chosen):
            chosen[name][parameter] = value
    return [
        Entrant(name, chosen[name] | parse_settings(own), label)
        for label, (name, *own) in zip(labels, words, strict=True)
    ]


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
