"""A round as text, or as a picture of that text."""

from typing import Any

import numpy as np

from fbgym.envs.base import SourceView
from fbgym.envs.rounds import Rounds

MODES = ("ansi", "rgb_array")
_WIDTH, _LINE_HEIGHT, _MOST_LINES = 480, 16, 64


def frame(env: SourceView, number: int, rounds: Rounds) -> Any:
    """The first of `rounds`, under the data's own ids and names, in the env's render mode."""
    names, item_ids = env.source.item_names, env.item_ids
    lines = [
        f"Round {number + 1:,} of {env.problem.horizon:,}: user {env.user_ids[rounds.users[0]]}"
    ]
    for slot, item in enumerate(rounds.items[0]):
        if item >= 0:
            name = "" if names is None else f"  {names[item]}"
            lines.append(f"{slot:>4}  item {item_ids[item]}{name}")
    # An id from a file must not steer the terminal.
    lines = ["".join(c if c.isprintable() else "?" for c in line) for line in lines]
    if env.render_mode == "ansi":
        return "\n".join(lines)
    return _picture(lines, min(env.problem.n_candidates + 1, _MOST_LINES))


def _picture(lines: list[str], n_lines: int) -> Any:
    from PIL import Image, ImageDraw

    image = Image.new("RGB", (_WIDTH, _LINE_HEIGHT * n_lines), "white")
    pen = ImageDraw.Draw(image)
    for row, line in enumerate(lines[:n_lines]):
        pen.text((4, _LINE_HEIGHT * row + 2), line, fill="black")
    return np.array(image)
