"""An audit as a table for the terminal."""

import pandas as pd
from rich import box
from rich.table import Column, Table
from rich.text import Text

from fbgym.experiments.statistics import Estimate
from fbgym.report.text import digits_for, interval, number


def audit_table(env_id: str, audit: pd.DataFrame) -> Table:
    rows = audit.to_dict("records")
    chance, digits = rows[0]["chance"], min(2, digits_for(rows[0]["chance"] / 10))
    table = Table(
        "probe",
        Column("score", justify="right"),
        Column("95% interval", justify="right"),
        "verdict",
        title=Text(f"{env_id}: {rows[0]['metric']}; chance is {number(chance, digits)}"),
        box=box.SIMPLE_HEAD,
        pad_edge=False,
    )
    for row in rows:
        table.add_row(
            row["probe"],
            number(row["score"], digits),
            interval(Estimate(row["score"], row["low"], row["high"]), digits),
            "reads the truth" if row["reads_truth"] else "LEAK" if row["leak"] else "no leak",
        )
    return table
