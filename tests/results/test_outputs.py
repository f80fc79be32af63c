import html
import io
import re
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from markdown_it import MarkdownIt

from fbgym import Results
from fbgym.experiments.summary import summarise
from fbgym.registry import built_in_agents
from fbgym.report.style import styles
from tests.experiments.made_up import on_a_table, regrets

NAMES = ["Ours_1 & co", "=A1", "[50%] #1 {$x^2$} ~\\", "*<b>α|β--`", "_hidden", "(last)"]
WORLDS = 10 + 3 * np.arange(4.0)


def results_of(names, n_tasks):
    runs = [
        summarise(run)
        for task in range(n_tasks)
        for place, name in enumerate(names)
        for run in regrets(name, WORLDS + place * (1 + np.arange(4) / 50), f"Task_{task}-v0")
    ]
    runs += [
        summarise(on_a_table(name, seed, np.full(20, 100), 20 + np.arange(20) + seed), task="Real")
        for name in names
        for seed in range(4)
    ]
    return Results(runs, list(dict.fromkeys(run.task for run in runs)), names, range(4))


RESULTS = results_of(NAMES, 1)


def test_the_table_marks_the_best_and_its_equals():
    table = RESULTS.table()
    assert table.loc[NAMES[0], "Task_0-v0"] == "14.50 ± 6.16 *"  # t(3) = 3.182, s = √15
    assert table.map(lambda text: text.endswith("*")).sum().tolist() == [1, len(NAMES)]
    assert "4 seeds and the users" in " ".join(RESULTS.notes)


def test_names_stay_text_in_markdown_html_and_csv():
    page = MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(RESULTS.to_markdown())
    assert re.findall(r"<tr>\n<td>(.*?)</td>", page) == list(map(html.escape, NAMES))
    shown = re.findall(r'<th scope="row"[^>]*>(.*?)</th>', RESULTS._repr_html_())
    assert shown == list(map(html.escape, NAMES))
    agents = pd.read_csv(io.StringIO(RESULTS.to_csv()))["agent"].unique().tolist()
    assert agents == [NAMES[0], "'=A1", *NAMES[2:]]


def test_a_terminal_needs_no_sign_beyond_windows_encoding():
    assert "lower is better" in str(results_of(["a", "b"], 2)).encode("cp1252").decode("cp1252")


@pytest.mark.skipif(
    not (shutil.which("pdflatex") and shutil.which("pdftotext")), reason="needs TeX and poppler"
)
@pytest.mark.parametrize(("names", "n_tasks"), [(NAMES, 1), ([*NAMES, *"abcdefghijklmnopqrst"], 8)])
def test_the_latex_compiles_fits_its_page_and_shows_the_names(names, n_tasks, tmp_path):
    results_of(names, n_tasks).to_latex(tmp_path / "table.tex", "100% of it", "tab:main")
    (tmp_path / "paper.tex").write_text(
        r"\documentclass[twocolumn]{article}\usepackage{booktabs}"
        r"\begin{document}Text.\input{table}\end{document}"
    )
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "paper"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stdout
    assert not re.search("Overfull|Float too large", done.stdout)
    text = subprocess.check_output(["pdftotext", "-layout", tmp_path / "paper.pdf", "-"]).decode()
    for part in (
        "1 & co",
        "=A1",
        "[50%] #1 {$x",
        "<b>α|β--",
        "100% of it",
        "↓",
        "↑",
        "14.50 ± 6.16",
    ):
        assert part in text


def test_figures_are_a_column_wide_with_truetype_fonts_however_they_are_saved(tmp_path):
    figure = RESULTS.plot_curves("Task_0-v0")
    assert [text.get_text().strip() for text in figure.legends[0].texts][-2:] == NAMES[-2:]
    figure.savefig(tmp_path / "mine.pdf")
    RESULTS.save(tmp_path)
    for name in ("mine", "curves", "speed"):
        pdf = (tmp_path / f"{name}.pdf").read_bytes()
        assert (b"/FontFile2" in pdf, b"/Type3" in pdf) == (True, False)
        assert b"/MediaBox [ 0 0 237.6 " in pdf


def test_a_sweeps_figure_has_the_means_in_order_and_a_level_line_for_others():
    runs = [
        summarise(run, name="Ours", swept={"Ours.lr": rate})
        for rate, regret in [(1, 30), (0.01, 20), (0.1, 10)]
        for run in regrets(f"Ours lr={rate}", [regret - 1, regret + 1])
    ] + [summarise(run) for run in regrets("Rival", [24, 26])]
    agents = list(dict.fromkeys(run.agent for run in runs))
    [axes] = Results(runs, ["Toy-v0"], agents).plot_sweep().axes
    assert axes.lines[0].get_xydata().tolist() == [[0.01, 20], [0.1, 10], [1, 30]]
    assert (axes.get_xscale(), list(axes.lines[1].get_ydata())) == ("log", [25, 25])


def test_agents_differ_without_colour():
    looks = styles([*built_in_agents(), *"abcdefghijkl"]).values()
    assert len({(look.linestyle, look.marker) for look in looks}) == len(looks)
