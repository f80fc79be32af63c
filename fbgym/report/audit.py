"""An audit as a table for the terminal."""

import pandas as pd

from fbgym.experiments.statistics import Estimate
from fbgym.report.table import Table, cells
from fbgym.report.text import digits_for, interval, number


def audit_table(env_id: str, audit: pd.DataFrame) -> Table:
    rows = audit.to_dict("records")
    chance, digits = rows[0]["chance"], min(2, digits_for(rows[0]["chance"] / 10))
    return Table(
        f"{env_id}: {rows[0]['metric']}; chance is {number(chance, digits)}",
        ["probe", "score", "95% interval", "verdict"],
        [
            cells(
                row["probe"],
                number(row["score"], digits),
                interval(Estimate(row["score"], row["low"], row["high"]), digits),
                "reads the truth" if row["reads_truth"] else "LEAK" if row["leak"] else "no leak",
            )
            for row in rows
        ],
    )
