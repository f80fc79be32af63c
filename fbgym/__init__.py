"""The benchmark suite for interactive recommendation. Importing it registers the environments."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from fbgym.agent import Agent, Observation, Range, SearchSpace
from fbgym.envs.catalog import register_env, register_environments
from fbgym.errors import DataError, DataNotFoundError, FbgymError, SettingError

if TYPE_CHECKING:
    from fbgym import wrappers
    from fbgym.envs.fingerprint import fingerprint
    from fbgym.envs.metrics import Metric
    from fbgym.envs.rounds import Rounds
    from fbgym.envs.source import Source
    from fbgym.execution.score import RecordScore
    from fbgym.execution.store import read_run
    from fbgym.experiments.audit import audit
    from fbgym.experiments.contract import ContractError, check_agent
    from fbgym.experiments.evaluate import RunError, evaluate
    from fbgym.experiments.history import History, history_of_actions, history_of_run
    from fbgym.experiments.measures import (
        improved_users,
        item_measures,
        popularity_measures,
        user_measures,
    )
    from fbgym.experiments.tune import tune
    from fbgym.leaderboard.submit import submit
    from fbgym.offline.estimate import estimate
    from fbgym.offline.record import record_log
    from fbgym.problem import Problem
    from fbgym.registry import make_agent
    from fbgym.results.compare import compare
    from fbgym.results.loading import load_results
    from fbgym.results.results import Results
    from fbgym.tables.interactions import Interactions
    from fbgym.tables.log import ClickLog, Events

# Loaded on first use, so that `import fbgym` needs only gymnasium and numpy.
_LAZY = {
    "ClickLog": "fbgym.tables.log",
    "ContractError": "fbgym.experiments.contract",
    "Events": "fbgym.tables.log",
    "History": "fbgym.experiments.history",
    "Interactions": "fbgym.tables.interactions",
    "Metric": "fbgym.envs.metrics",
    "Problem": "fbgym.problem",
    "RecordScore": "fbgym.execution.score",
    "Results": "fbgym.results.results",
    "Rounds": "fbgym.envs.rounds",
    "RunError": "fbgym.experiments.evaluate",
    "Source": "fbgym.envs.source",
    "audit": "fbgym.experiments.audit",
    "check_agent": "fbgym.experiments.contract",
    "compare": "fbgym.results.compare",
    "estimate": "fbgym.offline.estimate",
    "evaluate": "fbgym.experiments.evaluate",
    "fingerprint": "fbgym.envs.fingerprint",
    "history_of_actions": "fbgym.experiments.history",
    "history_of_run": "fbgym.experiments.history",
    "improved_users": "fbgym.experiments.measures",
    "item_measures": "fbgym.experiments.measures",
    "load_results": "fbgym.results.loading",
    "make_agent": "fbgym.registry",
    "popularity_measures": "fbgym.experiments.measures",
    "read_run": "fbgym.execution.store",
    "record_log": "fbgym.offline.record",
    "submit": "fbgym.leaderboard.submit",
    "tune": "fbgym.experiments.tune",
    "user_measures": "fbgym.experiments.measures",
}

__all__ = [
    "Agent",
    "ClickLog",
    "ContractError",
    "DataError",
    "DataNotFoundError",
    "Events",
    "FbgymError",
    "History",
    "Interactions",
    "Metric",
    "Observation",
    "Problem",
    "Range",
    "RecordScore",
    "Results",
    "Rounds",
    "RunError",
    "SearchSpace",
    "SettingError",
    "Source",
    "audit",
    "check_agent",
    "compare",
    "estimate",
    "evaluate",
    "fingerprint",
    "history_of_actions",
    "history_of_run",
    "improved_users",
    "item_measures",
    "load_results",
    "make_agent",
    "popularity_measures",
    "read_run",
    "record_log",
    "register_env",
    "submit",
    "tune",
    "user_measures",
    "wrappers",
]


def __getattr__(name: str) -> Any:
    if name == "wrappers":
        return import_module("fbgym.wrappers")
    if name not in _LAZY:
        raise AttributeError(f"module 'fbgym' has no attribute {name!r}")
    return getattr(import_module(_LAZY[name]), name)


def __dir__() -> list[str]:
    return __all__


register_environments()
