"""A table as LaTeX that needs only the booktabs package."""

import math
import re
import unicodedata
from collections.abc import Iterable, Sequence

from fbgym.errors import SettingError
from fbgym.report.table import Cell, Table

_MOST_COLUMNS = 4  # beside the first, in a page's width; more continue in a panel below
_MOST_ROWS = 40  # in a page's height; further panels go in a float of their own
_GREEK = "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΦΨΩ"
_MATH = {
    letter: (str.title if letter.isupper() else str.lower)(
        unicodedata.name(letter).split()[-1].replace("LAMDA", "LAMBDA")
    )
    for letter in _GREEK
} | {"±": "pm", "↑": "uparrow", "↓": "downarrow", "×": "times", "≤": "leq", "≥": "geq"}
_MATH["†"] = "dagger"
_ESCAPES = str.maketrans(
    {sign: rf"\{sign}" for sign in "&%$#_{}"}
    | {sign: f"{{{sign}}}" for sign in "[]*`"}  # which the command before them would take
    | {sign: rf"$\{name}$" for sign, name in _MATH.items()}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        '"': "''",
        "−": "$-$",
    }
)


def latex(table: Table, label: str | None = None) -> str:
    """A float with the title as its caption, and the notes below."""
    if label and not re.fullmatch(r"[\w:./-]+", label, re.ASCII):
        raise SettingError(f"A label has only letters, digits and the signs _:./-, not {label!r}")
    others = range(1, len(table.columns))
    size = math.ceil(len(others) / math.ceil(len(others) / _MOST_COLUMNS))
    panels = [[0, *others[start : start + size]] for start in range(0, len(others), size)]
    kind = "table*" if size > 2 else "table"  # across both columns of a two-column page
    per_float = max(1, _MOST_ROWS // (len(table.rows) + 2))
    lines = [r"% Needs \usepackage{booktabs}"]
    for start in range(0, len(panels), per_float):
        caption = rf"\caption{{{_escaped(table.title)}{' (continued)' * bool(start)}}}"
        lines += [
            rf"\begin{{{kind}}}",
            r"\centering\small",
            caption + (rf"\label{{{label}}}" if label and not start else ""),
            r"\smallskip",
            "\\par\\medskip\n".join(_tabular(table, each) for each in panels[start:][:per_float]),
        ]
        if start + per_float >= len(panels):
            lines += [r"\par\smallskip\raggedright\footnotesize", *map(_escaped, table.notes)]
        lines.append(rf"\end{{{kind}}}")
    return "\n".join(lines) + "\n"


def _tabular(table: Table, panel: Sequence[int]) -> str:
    sides = "".join("r" if table.columns[at] in table.numeric else "l" for at in panel)
    lines = [
        rf"\begin{{tabular}}{{@{{}}{sides}@{{}}}}",
        r"\toprule",
        _row(Cell(table.headings[at]) for at in panel),
        r"\midrule",
        *(_row(row[at] for at in panel) for row in table.rows),
        r"\bottomrule",
        r"\end{tabular}",
    ]
    return "\n".join(lines)


def _row(row: Iterable[Cell]) -> str:
    texts = [(_escaped(cell.text), cell.bold) for cell in row]
    line = " & ".join(rf"\textbf{{{text}}}" if bold else text for text, bold in texts)
    return "{}" * line.startswith("(") + line + r" \\"


def _escaped(text: str) -> str:
    signed = re.sub(r"(?<![\w-])-(?=\d)", "−", unicodedata.normalize("NFC", text))
    return re.sub(r"-(?=-)", "-{}", signed.translate(_ESCAPES))
