"""A round as text."""

from fbgym.envs.base import SourceView
from fbgym.envs.rounds import Rounds


def describe_round(env: SourceView, number: int, rounds: Rounds) -> str:
    """The first of `rounds`, under the data's own ids and names."""
    names, item_ids = env.source.item_names, env.item_ids
    lines = [
        f"Round {number + 1:,} of {env.problem.horizon:,}: user {env.user_ids[rounds.users[0]]}"
    ]
    for slot, item in enumerate(rounds.items[0]):
        if item >= 0:
            name = "" if names is None else f"  {names[item]}"
            lines.append(f"{slot:>4}  item {item_ids[item]}{name}")
    # An id from a file must not steer the terminal.
    return "\n".join("".join(c if c.isprintable() else "?" for c in line) for line in lines)
