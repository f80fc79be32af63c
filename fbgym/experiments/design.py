"""From the agents, tasks and sweep that a user names to the conditions of an experiment."""

import inspect
import json
import logging
import math
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import product
from typing import Any, TypeAlias

from fbgym import checks
from fbgym.envs.catalog import suites
from fbgym.errors import SettingError
from fbgym.execution.jobs import AgentConfig, Task
from fbgym.execution.settings import plain
from fbgym.experiments.running import Condition
from fbgym.registry import (
    AgentSpec,
    agent_class,
    agent_name,
    agent_parameters,
    built_in_agents,
    registered_agents,
    usable_agents,
)

# A name with any settings after it, a class, or either one with a dict of settings.
AgentGiven: TypeAlias = AgentSpec | tuple[AgentSpec, Mapping[str, Any]] | AgentConfig
Agents: TypeAlias = AgentGiven | Iterable[AgentGiven] | Mapping[str, AgentGiven]
Sweep: TypeAlias = Mapping[str, Iterable[Any]]

BASELINES = "baselines"
MOST_RUNS = 1_000_000
_PYTHON_WORDS = {"True": True, "False": False, "None": None}


def parse_settings(pairs: Iterable[str] | None) -> dict[str, Any]:
    """From texts written NAME=VALUE, where VALUE is JSON, or else text."""
    settings = {}
    for pair in pairs or ():
        name, equals, text = (part.strip() for part in pair.partition("="))
        if not (name and equals):
            raise SettingError(f"A setting is written NAME=VALUE, not {pair!r}")
        value = parse_value(text)
        is_folder = name == "data_dir" and isinstance(value, int | float)  # one named 2024
        settings[name] = text if is_folder else value
    return settings


def parse_value(text: str) -> Any:
    try:
        return json.loads(re.sub(r"^(-?)\.(?=\d)", r"\g<1>0.", text))  # people also type .5
    except ValueError:
        return _PYTHON_WORDS.get(text, text)


def settings_text(settings: Mapping[str, Any]) -> str:
    """As `parse_settings` reads them."""
    return " ".join(f"{name}={value}" for name, value in plain(settings).items())


def agent_configs(agents: Agents) -> list[AgentConfig]:
    if isinstance(agents, Mapping):
        configs = [_config(agent, label) for label, agent in agents.items()]
    elif isinstance(agents, Iterable) and not (isinstance(agents, str) or _has_settings(agents)):
        configs = _with_baselines(list(agents))
    else:
        configs = _with_baselines([agents])
    if not configs:
        raise SettingError("Give at least one agent")
    _refuse_repeats(config.label for config in configs)
    return configs


def env_ids(tasks: str | Iterable[str]) -> list[str]:
    """The name of a suite, such as "core", stands for its ids."""
    names = tasks if isinstance(tasks, Iterable) and not isinstance(tasks, str) else [tasks]
    known = suites()
    ids = [Task(each).env_id for name in names for each in known.get(str(name).lower(), [name])]
    if not ids:
        raise SettingError("Give at least one task")
    return list(dict.fromkeys(ids))


def grid(
    configs: Sequence[AgentConfig], tasks: Sequence[Task], seeds: Sequence[int], sweep: Sweep
) -> list[Condition]:
    """Every agent on every task, at each combination of the swept values that concern it."""
    values = {key: _values(key, given) for key, given in sweep.items()}
    of_env = {key: own for key, own in values.items() if key.startswith("env.")}
    of_agent: dict[str, dict[str, list[Any]]] = {config.label: {} for config in configs}
    for key in (key for key in values if key not in of_env):
        # A bare NAME leaves alone an agent that fixes it, such as an ablation.
        swept_agents = [
            each for each in owners(key, configs, strict=True) if key not in each.params
        ]
        if not swept_agents:
            raise SettingError(f"{key} is swept, but every agent that takes it is given a value")
        for config in swept_agents:
            of_agent[config.label][key] = values[key]
    size = len(seeds) * len(tasks) * _size(of_env) * sum(map(_size, of_agent.values()))
    if size > MOST_RUNS:
        raise SettingError(f"That is {size:,} runs, and a comparison takes at most {MOST_RUNS:,}")
    rows = [
        (AgentConfig(each.agent, {**each.params, **own}, _label(each.label, shown)), each, swept)
        for each in configs
        for swept, own, shown in _points(of_agent[each.label])
    ]
    _refuse_repeats(config.label for config, *_ in rows)
    conditions = []
    for task, (of_task, own, shown) in product(tasks, _points(of_env)):
        varied, label = Task(task.env_id, {**task.env_kwargs, **own}), _label(task.env_id, shown)
        for config, base, swept in rows:
            place = {"task": label, "name": base.label, "swept": plain(of_task | swept)}
            conditions.append(Condition(varied, config, seeds, place))
    return conditions


def owners(key: str, configs: Sequence[AgentConfig], strict: bool = False) -> list[AgentConfig]:
    """The agents that a setting is for: AGENT.NAME is for one, and NAME for all that take it.

    An agent with `**kwargs` takes any name, so it cannot vouch for the spelling. Some agent must
    declare a bare NAME. With `strict`, only those that declare it count, for AGENT.NAME too.
    """
    owner, _, name = key.rpartition(".")
    named = _named(owner, configs) if owner else list(configs)
    if owner and not strict:
        return named
    declared = {each.label: _declared(each) for each in named}
    try:
        names = sorted({each for own, _ in declared.values() for each in own})
        checks.known(f"{owner} parameter".lstrip(), name, names)
    except SettingError as error:
        if not any(is_open for _, is_open in declared.values()):
            raise
        raise SettingError(
            f"{error} To pass it through **kwargs, give it among that agent's own settings."
        ) from None
    return [
        config
        for config, (own, is_open) in zip(named, map(_declared, named), strict=True)
        if name in own or (is_open and not strict)
    ]


def _with_baselines(agents: Sequence[Any]) -> list[AgentConfig]:
    """The word "baselines" adds every built-in agent that is not named already."""
    configs = [_config(agent) for agent in agents if agent != BASELINES]
    if len(configs) < len(agents):
        usable, notes = usable_agents()
        for note in notes:
            logging.getLogger(__name__).warning(note)
        labels = {config.label for config in configs}
        configs += [AgentConfig(name) for name in usable if name not in labels]
    return configs


def _config(given: Any, label: Any = None) -> AgentConfig:
    if label is not None and not (isinstance(label, str) and label.strip() and label.isprintable()):
        raise SettingError(f"An agent's name is one line of text, not {label!r}")
    if isinstance(given, AgentConfig):
        return AgentConfig(given.agent, given.params, label or given.label)
    agent, params = given if _has_settings(given) else (given, {})
    if isinstance(agent, partial) and not agent.args:
        params, agent = agent.keywords | dict(params), agent.func
    label = label or _label(agent_name(agent), params)
    if isinstance(agent, str):
        agent, *own = re.split(r"\s+(?=\w+=)", agent.strip())
        params = parse_settings(own) | dict(params)
    found = agent_class(agent)
    # A built-in agent goes by its name, under which its tuned settings and entries are kept.
    for name in built_in_agents() if agent is found else ():
        if registered_agents()[name].endswith(f":{agent_name(found)}"):
            agent = name if agent_class(name) is found else agent
    return AgentConfig(agent, params, label)


def _has_settings(given: Any) -> bool:
    return isinstance(given, tuple) and len(given) == 2 and isinstance(given[1], Mapping)


def _named(owner: str, configs: Sequence[AgentConfig]) -> list[AgentConfig]:
    """By an agent's label or full name, or by its class if no other agent has that."""
    names = [agent_name(config.agent) for config in configs]
    exact = [each for each, name in zip(configs, names, strict=True) if owner in (each.label, name)]
    namesakes = {name for name in names if name.endswith(f":{owner}")}
    if exact:
        return exact
    if not namesakes:
        checks.known("agent", owner, [config.label for config in configs])
    if len(namesakes) > 1:
        raise SettingError(f"{owner} may be {' or '.join(namesakes)}. Give the name in full.")
    return [config for config in configs if config.agent in namesakes]


def _declared(config: AgentConfig) -> tuple[set[str], bool]:
    """The names that an agent is known to take, and whether it also takes any other. A class
    with `**kwargs` is taken to hand them to its base class, if that has a constructor."""
    found = agent_class(config.agent)
    bases = [base for base in getattr(found, "__mro__", ())[:-1] if "__init__" in vars(base)]
    names, is_open = {*config.params, *getattr(found, "search_space", ())}, False
    for each in found, *bases:
        parameters = inspect.signature(each).parameters.values()
        names |= {p.name for p in agent_parameters(each) if p.kind < p.VAR_POSITIONAL}
        names |= {p.name for p in parameters if p.kind is p.KEYWORD_ONLY}
        if not (is_open := any(p.kind is p.VAR_KEYWORD for p in parameters)):
            break
    return names, is_open


def _values(key: Any, given: Any) -> list[Any]:
    if not isinstance(key, str):
        raise SettingError(f'A sweep\'s keys look like "env.noise" or "AGENT.alpha", not {key!r}')
    if isinstance(given, str | Mapping) or not isinstance(given, Iterable):
        raise SettingError(f"The sweep over {key} needs a list of values, not {given!r}")
    if isinstance(given, Collection) and len(given) > MOST_RUNS:
        raise SettingError(f"The sweep over {key} has more than {MOST_RUNS:,} values")
    values = [each.item() if getattr(each, "shape", None) == () else each for each in given]
    if not values:
        raise SettingError(f"The sweep over {key} has no values")
    _refuse_repeats(settings_text({key: value}) for value in values)
    return values


def _size(values: Mapping[str, Sequence[Any]]) -> int:
    return math.prod(map(len, values.values()))


def _points(values: Mapping[str, Sequence[Any]]) -> Iterator[tuple[dict[str, Any], ...]]:
    """Each combination: under the sweep's keys, under the settings' own names, and for a label."""
    names = [key.rpartition(".")[2] for key in values]
    _refuse_repeats(names)
    shown = product(*map(_rounded, values.values()))
    for point, short in zip(product(*values.values()), shown, strict=True):
        pairs = (values, point), (names, point), (names, short)
        yield tuple(dict(zip(keys, own, strict=True)) for keys, own in pairs)


def _rounded(values: Sequence[Any]) -> Sequence[Any]:
    """Floats to four significant digits, or to as many more as keep them apart."""
    for digits in range(4, 17):
        short = [float(f"{each:.{digits}g}") if type(each) is float else each for each in values]
        if len(set(map(repr, short))) == len(values):
            return short
    return values


def _label(name: str, settings: Mapping[str, Any]) -> str:
    return f"{name} {settings_text(settings)}" if settings else name


def _refuse_repeats(names: Iterable[str]) -> None:
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise SettingError(f"{', '.join(repeated)} is named twice")
