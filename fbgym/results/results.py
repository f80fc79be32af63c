"""The results of a comparison, as data frames, tables and figures."""

import html
import shutil
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from fbgym import checks
from fbgym.errors import SettingError
from fbgym.experiments import aggregate
from fbgym.experiments.aggregate import Overall
from fbgym.experiments.ranking import Sample, Standing, samples_of, standings
from fbgym.experiments.statistics import Estimate
from fbgym.files import PathLike
from fbgym.report.latex import latex
from fbgym.report.scores import runs_frame, scores_frame, scores_table, standings_table, task_notes
from fbgym.report.style import Style, styles
from fbgym.report.table import Table
from fbgym.report.text import csv_text, write_csv, write_text
from fbgym.results.record import Record, write_record

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Results(Record):
    """What `fbgym.compare` gives, and `fbgym.load_results` reopens.

    `tasks` and `agents` are the labels of its table's columns and rows, and `failures` the runs
    that did not finish.
    """

    @cached_property
    def runs(self) -> pd.DataFrame:
        """A row for each finished run, with a column for each setting that varies."""
        return runs_frame(self.summaries)

    @cached_property
    def standings(self) -> dict[str, list[Standing]]:
        """Each task's agents, from best to worst."""
        by_task = defaultdict(list)
        for run in self.summaries:
            by_task[run.task].append(run)
        return {task: standings(samples_of(by_task[task]), self.seeds) for task in self.tasks}

    @cached_property
    def notes(self) -> list[str]:
        """What a reader must know beside the scores. Every table carries them."""
        said = task_notes(self.standings, self.seeds)
        if self.failures:
            agents = ", ".join(dict.fromkeys(failure.agent for failure in self.failures))
            said.append(f"Failed runs: {len(self.failures):,}, of {agents}.")
        return [*said, *self.remarks]

    def table(self) -> pd.DataFrame:
        """Agents by tasks: each mean ± half its 95% interval, with a star on the best and on all
        that are not significantly worse. `scores()` has the numbers."""
        frame = scores_table("", self.standings, self.agents, self.seeds).frame()
        frame.attrs["notes"] = self.notes
        return frame

    def scores(self) -> pd.DataFrame:
        """A row for each task and agent: its mean, interval and rank, and its gap to the leader."""
        return scores_frame(self.standings, self.agents, self.seeds)

    def aggregate(self) -> pd.DataFrame:
        """Each agent's interquartile mean of normalised scores, with its interval and rank. An
        agent that lacks a run has none."""
        rows = {
            each.agent: (*vars(each.score).values(), each.rank, each.is_best)
            for each in self._overall
        }
        frame = pd.DataFrame(rows.values(), list(rows), ["iqm", "low", "high", "rank", "best"])
        frame = frame.reindex(list(dict.fromkeys([*rows, *self.agents]))).rename_axis("agent")
        return frame.assign(rank=frame["rank"].astype("Int64"), best=frame["best"].eq(True))

    def probability_of_improvement(self, agent: str, rival: str) -> Estimate:
        """The chance that `agent` beats `rival` on a random task and seed, with its interval."""
        pair = [self._whole(checks.known("agent", each, self.agents)) for each in (agent, rival)]
        if lacking := [task for task in self.tasks if not all(task in own for own in pair)]:
            raise SettingError(f"{agent} or {rival} lacks runs on {', '.join(lacking)}")
        return aggregate.probability_of_improvement(*(list(own.values()) for own in pair))

    def to_latex(
        self, path: PathLike | None = None, caption: str | None = None, label: str | None = None
    ) -> str:
        """The table with its notes, for the booktabs package. It is also written to `path`."""
        return _written(latex(self._table(caption), label), path)

    def to_markdown(self, path: PathLike | None = None) -> str:
        """The table with its notes. It is also written to `path`."""
        return _written(self._table().markdown() + "\n", path)

    def to_csv(self, path: PathLike | None = None) -> str:
        """The numbers of `scores()`. They are also written to `path`."""
        return _written(csv_text(self.scores()), path)

    def plot_curves(self, task: str | None = None, agents: Iterable[str] | None = None) -> "Figure":
        """Learning curves with 95% bands: of one task at a column's width, or of all in a grid."""
        from fbgym.report.figures import curves_figure

        return curves_figure(self._shown(task, agents), self._looks)

    def plot_speed(self, task: str | None = None, agents: Iterable[str] | None = None) -> "Figure":
        """Score against rounds a second."""
        from fbgym.report.figures import speed_figure

        return speed_figure(self._shown(task, agents), self._looks)

    def plot_sweep(self, setting: str | None = None, task: str | None = None) -> "Figure":
        """Score against a swept setting, named by its key in the sweep."""
        from fbgym.report.figures import sweep_figure

        if setting is None and len(self._swept) != 1:
            raise SettingError(f"Name a swept setting. Swept: {', '.join(self._swept) or 'none'}.")
        key = checks.known("swept setting", setting or self._swept[0], self._swept)
        return sweep_figure(self._shown(task), key)

    def save(self, folder: PathLike) -> list[Path]:
        """Write the runs, the tables and the figures, and what `load_results` needs."""
        folder = checks.path("folder", folder)
        write_csv(self.runs, folder / "runs.csv")  # first, so that nothing can cost the numbers
        write_record(self, folder)
        self.to_csv(folder / "table.csv")
        self.to_markdown(folder / "table.md")
        self.to_latex(folder / "table.tex")
        write_csv(self.aggregate().reset_index(), folder / "aggregate.csv")
        names = ["runs.csv", "table.csv", "table.md", "table.tex", "aggregate.csv"]
        if drawn := [task for task in self.tasks if self._complete(task)]:
            from fbgym.report.figures import curve_table, save_figure, save_pages

            curves = [curve_table(self._complete(task)).assign(task=task) for task in drawn]
            write_csv(pd.concat(curves), folder / "curves.csv")
            save_figure(self.plot_curves(), folder / "curves.png")
            save_pages(map(self.plot_curves, drawn), folder / "curves.pdf")
            save_pages(map(self.plot_speed, drawn), folder / "speed.pdf")
            names += ["curves.csv", "curves.png", "curves.pdf", "speed.pdf"]
            if self._swept:
                save_pages(map(self.plot_sweep, self._swept), folder / "sweep.pdf")
                names.append("sweep.pdf")
        return [folder / name for name in names]

    def __repr__(self) -> str:
        return self._shown_table().text(max(80, shutil.get_terminal_size((120, 0)).columns))

    def _repr_html_(self) -> str:
        table = self._shown_table()
        return f"<p><b>{html.escape(table.title)}</b></p>\n{table.html()}"

    def _table(self, caption: str | None = None) -> Table:
        """With the aggregate as its last column, if there are several tasks."""
        overall, notes = self._overall if len(self.tasks) > 1 else [], list(self.notes)
        if overall:
            unanchored = ", ".join(task for task in self.tasks if task not in self._anchored)
            left_out = f" It leaves out {unanchored}, where there is no oracle or no run."
            notes.insert(1, aggregate.METHOD + left_out * bool(unanchored))
        title = caption or "Mean scores with 95% intervals"
        return scores_table(title, self.standings, self.agents, self.seeds, overall, notes)

    def _shown_table(self) -> Table:
        """One task has room for the gaps and speeds."""
        if len(self.tasks) > 1 or not self.summaries:
            return self._table()
        [(task, ranked)] = self.standings.items()
        return standings_table(task, ranked, self.agents, self.seeds, self.notes)

    def _complete(self, task: str) -> list[Standing]:
        """Those with every seed. A mean over fewer is never drawn or aggregated."""
        return [each for each in self.standings[task] if each.is_complete]

    def _whole(self, agent: str) -> dict[str, Sample]:
        return {task: own[agent] for task, own in self._samples.items() if agent in own}

    def _shown(
        self, task: str | None, agents: Iterable[str] | None = None
    ) -> dict[str, list[Standing]]:
        """`task` is a column's label, or an id for all its columns."""
        ids = {run.task: run.env_id for run in self.summaries}
        names = {run.agent: run.name for run in self.summaries}
        if task is not None:
            checks.known("task", task, dict.fromkeys([*self.tasks, *ids.values()]))
        known = dict.fromkeys([*self.agents, *names.values()])
        given = [agents] if isinstance(agents, str) else agents or known
        wanted = {checks.known("agent", agent, known) for agent in given}
        shown = {
            label: [s for s in self._complete(label) if {s.agent, names[s.agent]} & wanted]
            for label in self.tasks
            if task in (None, label) or (task == ids.get(label) and task not in self.tasks)
        }
        if not any(shown.values()):
            raise SettingError("There is nothing to draw: no agent finished every seed")
        return {label: ranked for label, ranked in shown.items() if ranked}

    @cached_property
    def _samples(self) -> dict[str, dict[str, Sample]]:
        return {task: {s.agent: s.sample for s in self._complete(task)} for task in self.tasks}

    @cached_property
    def _anchored(self) -> list[str]:
        samples = self._samples.items()
        return [task for task, own in samples if any(map(aggregate.has_anchors, own.values()))]

    @cached_property
    def _overall(self) -> Sequence[Overall]:
        samples = {}
        for agent in self.agents if self._anchored else ():
            whole = self._whole(agent)
            if all(task in whole and aggregate.has_anchors(whole[task]) for task in self._anchored):
                samples[agent] = [whole[task] for task in self._anchored]
        return aggregate.overall(samples)

    @cached_property
    def _swept(self) -> list[str]:
        return list(dict.fromkeys(key for run in self.summaries for key in run.swept))

    @cached_property
    def _looks(self) -> dict[str, Style]:
        return styles(self.agents)


def _written(text: str, path: PathLike | None) -> str:
    if path is not None:
        write_text(checks.path("path", path), text)
    return text
