"""The table of `fbgym.estimate`, as text."""

import math

import pandas as pd

from fbgym.offline.estimators import RECOMMENDED
from fbgym.report.table import Table, cells


def estimates_text(table: pd.DataFrame, level: float) -> str:
    """A part for each policy of a table that is indexed by policy and estimator."""
    baseline, interval = table.attrs["baseline"], f"{100 * level:g}% interval"
    parts = []
    for policy, rows in table.groupby("policy", sort=False):
        columns = ["Estimator", "Value", interval]
        if policy != baseline:
            columns += [f"Minus {baseline}", f"Paired {interval}"]
        lines = [
            cells(estimator, *_shown(*row[:3]), *_shown(*row[3:6]))[: len(columns)]
            for (_, estimator), *row in rows.itertuples()
        ]
        first = rows.iloc[0]
        sample = (
            f"The effective sample size is {first['ess']:,.0f} of {table.attrs['rows']:,} rows, "
            f"and the largest weight is {first['max_weight']:,.1f}."
        )
        notes = [sample, *filter(None, rows["note"].unique())]
        parts.append(Table(f"{policy}: mean reward", columns, lines, notes).text())
    advice = f"The recommended estimator is {RECOMMENDED}."
    return "\n\n".join([*parts, "\n".join([advice, *table.attrs["notes"]])])


def _shown(value: float, low: float, high: float) -> tuple[str, str]:
    return (
        "-" if math.isnan(value) else f"{value:#.4g}",
        "-" if math.isnan(low) else f"{low:#.4g} to {high:#.4g}",
    )
