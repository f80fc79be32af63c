"""Files of tuned settings, and the one that ships with fbgym."""

import functools
import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from fbgym.envs.catalog import CATALOG
from fbgym.errors import DataError, SettingError
from fbgym.execution.settings import plain
from fbgym.files import atomically
from fbgym.registry import AgentSpec, agent_class, agent_name, registered_agents

SHIPPED = Path(__file__).with_name("tuned.json")
FORMAT = 2
_OWN_SETTINGS = (
    "Only the settings that ship with fbgym are looked up. Pass those that `fbgym tune` prints "
    'yourself: params={"NAME": VALUE}, or --agent "AGENT NAME=VALUE".'
)


def read_tunings(path: Path) -> dict[str, dict[str, dict[str, Any]]]:
    """A file that `fbgym tune` wrote: a record for each environment id and agent."""
    try:
        stored = json.loads(path.read_bytes())
        if stored["format"] not in range(1, FORMAT + 1):
            raise ValueError(
                f"its format is {stored['format']}, and this fbgym reads up to {FORMAT}"
            )
        return {  # in format 1, each trial was one run and there were no others
            env_id: {
                agent: {"runs": record["trials"], **record} for agent, record in records.items()
            }
            for env_id, records in stored["tasks"].items()
        }
    except FileNotFoundError:
        return {}
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise DataError(f"{path} is not a file of tuned settings: {error!r}") from error


def add_tuning(path: Path, env_id: str, agent: str, record: Mapping[str, Any]) -> None:
    tasks = read_tunings(path)
    tasks.setdefault(env_id, {})[agent] = plain(record)
    with atomically(path) as draft:
        text = json.dumps({"format": FORMAT, "tasks": tasks}, indent=1, sort_keys=True)
        draft.write_text(text + "\n", encoding="utf-8")


@functools.cache
def _tasks() -> dict[str, dict[str, dict[str, Any]]]:
    return read_tunings(SHIPPED)


def tuning_task(env_id: str) -> str:
    """Cold and warm starts reuse their parent's settings."""
    module, colon, name = env_id.rpartition(":")
    listing = CATALOG.get(name)
    return module + colon + ((listing and listing.parent) or name)


def tuning_record(agent: AgentSpec, env_id: str) -> dict[str, Any] | None:
    """The record of an agent given by name or by class; None if it was not tuned for this id.

    It has the fields of a `Tuning`. One of format 1 has only some, among them `params` and `runs`.
    """
    found = agent_class(agent)
    for name, record in _tasks().get(tuning_task(env_id), {}).items():
        # The name is compared first, so that no other agent is loaded.
        namesake = registered_agents().get(name, "").endswith(f":{agent_name(found)}")
        if namesake and agent_class(name) is found:
            return record
    return None


def tuned_params(agent: AgentSpec, env_id: str) -> dict[str, Any]:
    if record := tuning_record(agent, env_id):
        return dict(record["params"])
    if agent in registered_agents() and not hasattr(agent_class(agent), "search_space"):
        return {}  # there is nothing to tune
    raise SettingError(
        f"No settings were tuned for {agent_name(agent)} on {env_id}. {_OWN_SETTINGS}"
    )


def untuned_arguments(names: Iterable[str]) -> str:
    """Those of a task's arguments that make it another than the shipped settings were tuned for."""
    return ", ".join(name for name in names if name not in ("data_dir", "split"))
