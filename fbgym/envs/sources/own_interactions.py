"""`Interactions-v0`: a user's own table of who liked what."""

import inspect
from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np

from fbgym.envs.source import Source
from fbgym.envs.sources.interactions import N_CANDIDATES, POOL_SIZE, interaction_source, pool_length
from fbgym.tables.interactions import Interactions
from fbgym.tables.own_interactions import load_interactions

Builder: TypeAlias = Callable[..., Source]


def with_arguments_of(loader: Callable[..., object]) -> Callable[[Builder], Builder]:
    """Show the loader's arguments in place of a builder's `**tables`, so that they are checked."""

    def decorate(build: Builder) -> Builder:
        *own, _ = inspect.signature(build).parameters.values()
        every = [*inspect.signature(loader).parameters.values(), *own]
        signature = inspect.Signature([each.replace(kind=each.KEYWORD_ONLY) for each in every])
        build.__dict__["__signature__"] = signature
        return build

    return decorate


@with_arguments_of(load_interactions)
def from_tables(
    candidates: str = "dealt",
    n_candidates: int | None = None,
    pool_size: int = POOL_SIZE,
    horizon: int | None = None,
    **tables: Any,
) -> Source:
    data = load_interactions(**tables)
    if n_candidates is None:
        n_candidates = _most_candidates(data, candidates)
    source = interaction_source(data, candidates, n_candidates, pool_size, horizon)
    protocol_notes = _protocol_notes(data, candidates, n_candidates, pool_size)
    return replace(source, notes=(*data.notes, *protocol_notes))


def _most_candidates(data: Interactions, candidates: str) -> int:
    """The usual number, or as many as a small table can fill."""
    available = len(data.item_ids)
    if candidates == "planted":
        available -= int(np.bincount(data.click_users).max()) - 1
    return min(N_CANDIDATES, max(2, available))


def _protocol_notes(
    data: Interactions, candidates: str, n_candidates: int, pool_size: int
) -> tuple[str, ...]:
    if candidates == "planted":
        return ("Planted candidates leak: an agent can score well without reading a reward",)
    n_items = len(data.item_ids)
    n_pooled = pool_length(n_items, pool_size, n_candidates)
    if n_pooled == n_items:
        return ()
    clicks = np.sort(np.bincount(data.click_items, minlength=n_items))
    return (
        f"Only the {n_pooled:,} most-clicked of {n_items:,} items are offered; they have "
        f"{clicks[-n_pooled:].sum():,} of the {clicks.sum():,} clicks",
    )
