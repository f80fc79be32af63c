"""Every task: its id, the source behind it, and how it is tuned and reported."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from importlib import metadata
from typing import Any, TypeAlias

import gymnasium as gym
from gymnasium.envs.registration import get_env_id, parse_env_id

from fbgym.envs.tasks import register_core_suite, register_other_tasks
from fbgym.errors import SettingError

# A function, or its `module:function`, that returns a `Source`, `Interactions` or `ClickLog`.
Builder: TypeAlias = str | Callable[..., Any]


@dataclass(frozen=True)
class Listing:
    env_id: str
    source: Builder  # its arguments are the id's
    summary: str = ""
    arguments: Mapping[str, Any] = field(default_factory=dict)  # those that the id sets
    suite: str | None = None
    measures: tuple[str, ...] = ()  # what the audit must find that it rewards
    tuning: Mapping[str, Any] = field(default_factory=dict)  # arguments of the tuning task
    parent: str | None = None  # of a cold or warm start, which reuses its tuned settings

    @property
    def start(self) -> str | None:
        return self.arguments.get("start")


CATALOG: dict[str, Listing] = {}
_BUILT_IN: set[str] = set()
_OUTDATED = r".*The environment (LastFMStrict(Cold|Warm)?|MovieLens)-v0 is out of date"


def register_env(
    env_id: str,
    source: Builder,
    summary: str = "",
    *,
    starts: bool = True,
    suite: str | None = None,
    measures: Sequence[str] = (),
    tuning: Mapping[str, Any] | None = None,
    **arguments: Any,
) -> None:
    """Add a task. `source` returns a `Source`, `Interactions` or `ClickLog`.

    The id takes the arguments of `source`, with `arguments` as defaults. With `starts`, "Mine-v0"
    also gives "MineCold-v0" and "MineWarm-v0". `fbgym.tune` plays with the arguments `tuning`.
    """
    if not (callable(source) or (isinstance(source, str) and ":" in source)):
        raise SettingError(
            f"The source of {env_id} must be a function that builds it, or the "
            f"'module:function' of one, not a {type(source).__name__}"
        )
    try:
        namespace, name, version = parse_env_id(env_id)
    except gym.error.Error:
        raise SettingError(f"An id looks like 'Mine-v0', and {env_id!r} does not") from None
    claims = (measures,) if isinstance(measures, str) else tuple(measures)
    task = Listing(env_id, source, summary, arguments, suite, claims, tuning or {})
    listings = [task] + [
        replace(
            task,
            env_id=get_env_id(namespace, name + start.title(), version),
            summary=f"{env_id} from a {start} start",
            arguments=arguments | {"start": start},
            suite=None,
            measures=(),
            parent=env_id,
        )
        for start in (("cold", "warm") if starts else ())
    ]
    if taken := [each.env_id for each in listings if each.env_id in _BUILT_IN]:
        raise SettingError(f"{taken[0]} is one of fbgym's own ids. Give your task another.")
    for listing in listings:
        CATALOG[listing.env_id] = listing
        gym.register(
            listing.env_id,
            entry_point="fbgym.envs.env:RecommendationEnv",
            vector_entry_point="fbgym.envs.vector:RecommendationVectorEnv",
            kwargs={"source": source, "start": None, **listing.arguments},
            # The environment enforces order itself, and the tests run the full checker.
            order_enforce=False,
            disable_env_checker=True,
        )


def suites() -> dict[str, list[str]]:
    """The ids of each suite, such as "core"."""
    found: dict[str, list[str]] = {}
    for listing in CATALOG.values():
        if listing.suite:
            found.setdefault(listing.suite, []).append(listing.env_id)
    return found


def tuning_arguments(env_id: str, arguments: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments to tune with, for a task that is to be scored with `arguments`."""
    name = env_id.rpartition(":")[2]  # an id may be written `module:Name-v0`
    listing = CATALOG.get(name, Listing(name, ""))
    halved = {**listing.arguments, **arguments}.get("split") is not None
    return {**arguments, **({"split": "tune"} if halved else {}), **listing.tuning}


def register_environments() -> None:
    """Register the built-in tasks, and those in the entry-point group `fbgym.envs`."""
    if _BUILT_IN:
        return
    register_core_suite(register_env)
    register_other_tasks(register_env)
    # Gymnasium takes a v1 to mean that v0 is obsolete, but these are the paper's track.
    warnings.filterwarnings("ignore", _OUTDATED, DeprecationWarning)
    _BUILT_IN.update(CATALOG)
    register_entry_points()


def register_entry_points() -> None:
    for point in metadata.entry_points(group="fbgym.envs"):
        try:
            register_env(point.name, point.value)
        except (SettingError, gym.error.Error) as error:  # it must not stop `import fbgym`
            gym.logger.warn("Skipped the entry point %s: %s", point.value, error)
