"""How a user's table is read, as text for the terminal."""

from collections.abc import Iterator
from inspect import signature
from typing import Any

import gymnasium as gym

from fbgym import checks
from fbgym.report.table import Cell, Table
from fbgym.tables.own_interactions import load_interactions
from fbgym.tables.own_log import load_log
from fbgym.tables.summary import KINDS, TableSummary, kind_of, main_summary, side_summaries
from fbgym.tables.table import Tabular


def inspection(given: Tabular, kind: str | None, arguments: dict[str, Any]) -> Iterator[str]:
    """The columns come first, so that they are shown even if the table is then refused."""
    guessed, kind = kind is None, checks.one_of("--as", kind or kind_of(given, arguments), KINDS)
    main, log = main_summary(given, kind, arguments), kind == "log"
    yield _columns(main)
    if kind in ("graph", "features"):
        name = "graph" if kind == "graph" else "item_features"
        yield f"Read as {name}=. For the counts, inspect your interactions with --env-param {name}="
        yield from ["If this is the table of interactions, pass --as interactions."] * guessed
        return
    if main.ratings and "threshold" not in arguments and not set(main.ratings) <= {0, 1}:
        arguments = arguments | {"threshold": main.ratings[0]}
        yield "Runs need threshold=, the lowest rating that is a click. Here every row counts."
    env_id, arguments = "Replay-v0" if log else "Interactions-v0", arguments | {kind: given}
    env: Any = gym.make(env_id, **arguments).unwrapped
    loader: Any = load_log if log else load_interactions
    data = loader(**{k: v for k, v in arguments.items() if k in signature(loader).parameters})
    for side in side_summaries(main.table, data.user_ids, data.item_ids, arguments):
        yield _columns(side)
    counts = {
        "events": data.n_events if log else 0,
        "users": len(data.user_ids),
        "items": len(data.item_ids),
        "clicks": sum(b.clicks.sum() for b in data.blocks) if log else len(data.click_users),
        "directed edges": 0 if data.graph is None else data.graph.nnz,
        "item features": env.problem.n_features,
        "user features": env.problem.n_user_features,
        "rounds": env.problem.horizon,
    }
    words = (f"{n:,} {what[: -1 if n == 1 else None]}" for what, n in counts.items() if n)
    yield f"As {env_id}: {', '.join(words)}"
    yield from (f"- {note}" for note in env.source.notes)
    if guessed and log and "user" in main.table.places:
        yield "If the rows say who liked what, and not what was shown, pass --as interactions."
    elif guessed and not log and main.ratings == (0, 1):
        yield "If each row is an item that was shown, pass --as log."


def _columns(summary: TableSummary) -> str:
    rows = [
        [
            f"{place} {column.name}" if column.name != str(place) else column.name,
            column.role.replace("feature_item", "item") or "not used",
            column.type,
            f"{column.n_distinct:,}",
            f"{column.n_missing:,}",
            column.examples,
        ]
        for place, column in enumerate(summary.columns)
    ]
    title = f"{summary.table.name}: {summary.n_rows:,} rows. {summary.table.sheet.format}"
    headings = "column", "role", "type", "distinct", "missing", "values"
    return Table(title, headings, [list(map(Cell, row)) for row in rows]).text(width=160) + "\n"
