"""`Interactions-v0`: a user's own table of who liked what."""

import inspect
from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np

from fbgym.envs.source import Source
from fbgym.envs.sources.interactions import POOL_SIZE, interaction_source, pool_length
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
    split: str | None = None,
    horizon: int | None = None,
    **tables: Any,
) -> Source:
    data = load_interactions(**tables)
    source = interaction_source(data, candidates, n_candidates, pool_size, split, horizon)
    notes = _protocol_notes(data, source, candidates, pool_size, split)
    return replace(source, notes=(*data.notes, *notes))


def _protocol_notes(
    data: Interactions, source: Source, candidates: str, pool_size: int, split: str | None
) -> tuple[str, ...]:
    if candidates == "planted":
        return ("Planted candidates leak: an agent can score well without reading a reward",)
    n_items = len(data.item_ids)
    n_pooled = pool_length(source.problem.n_items, pool_size, source.problem.n_candidates)
    n_pooled *= 1 if split is None else 2
    if n_pooled == n_items:
        return ()
    clicks = np.sort(np.bincount(data.click_items, minlength=n_items))
    where = "" if split is None else ", half of them in each split"
    return (
        f"Only the {n_pooled:,} most-clicked of {n_items:,} items are offered{where}; they have "
        f"{clicks[-n_pooled:].sum():,} of the {clicks.sum():,} clicks",
    )
