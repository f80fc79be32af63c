import html
import re
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from scipy import stats

from fbgym.leaderboard.folder import Filed
from fbgym.leaderboard.markdown import _page, overall_head
from fbgym.leaderboard.pages import Page, short_overall_table
from fbgym.leaderboard.ranking import overall, places
from fbgym.leaderboard.submission import Submission, place_of
from fbgym.registry import built_in_agents
from fbgym.report.style import styles
from fbgym.report.table import Cell, Table

SAMPLE = Submission.read(Path(__file__).with_name("version-1.json"))
WORLDS = 100 + 30 * np.arange(10.0)  # seeds differ far more than agents do
WOBBLE = np.array([1, -1] * 5)
HOSTILE = ["<script>alert(1)</script>", "a|b", "../../up", "=SUM(A1)", "$x^$ [a](b) 名前 \\|"]


def board(env_id, **scores):
    def filed(name, own):
        pairs = zip(SAMPLE.results, own, strict=True)
        changes = {
            "entry": SAMPLE.entry.model_copy(update={"name": name}),
            "environment": SAMPLE.environment.model_copy(update={"id": env_id}),
            "results": [result.model_copy(update={"score": score}) for result, score in pairs],
        }
        return Filed(Path(), "", SAMPLE.model_copy(update=changes))

    return places([filed(name, own) for name, own in scores.items()])


def cells(markdown):
    page = MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(markdown)
    return re.findall(r"<td[^>]*>(.*?)</td>", page)


def test_ties_follow_the_paired_difference_and_not_the_intervals():
    scores = {"c": WORLDS + 5 + WOBBLE / 9, "a": WORLDS, "b": WORLDS + 0.3 + WOBBLE}
    ranked = board("SyntheticFactor-v0", **scores)
    assert [(p.filed.submission.entry.name, p.rank, p.wins) for p in ranked] == [
        ("a", 1, 0.75),
        ("b", 1, 0.75),
        ("c", 3, 0.0),
    ]
    expected = stats.ttest_1samp(WORLDS, 0).confidence_interval()
    assert (ranked[0].score.low, ranked[0].score.high) == pytest.approx(expected)
    assert board("LastFM-v0", **scores)[0].filed.submission.entry.name == "c"


def test_skipping_a_board_is_no_loss_and_buys_no_rank():
    boards = {
        "SyntheticFactor-v0": board("SyntheticFactor-v0", picky=WORLDS, a=WORLDS + 1, b=WORLDS + 2),
        "LastFM-v0": board("LastFM-v0", a=WORLDS + 1, b=WORLDS),
        "MovieLens-v0": board("MovieLens-v0", alone=WORLDS),
        "YahooReplay-v0": board("YahooReplay-v0", b=WORLDS + 1, licensed=WORLDS),
    }
    rows = [(each.name, each.rank, each.wins) for each in overall(boards)]
    assert rows == [("a", 1, 0.75), ("b", 2, 0.0), ("picky", None, 1.0)]
    short = [[cell.text for cell in row] for row in short_overall_table(boards).rows]
    assert short == [["1", "a", "75.0%", "1 of 2"], ["2", "b", "0.0%", "0 of 2"]]


def test_cold_and_warm_starts_share_one_vote_with_their_parent():
    ids = ["LastFM-v0", "LastFMCold-v0", "LastFMWarm-v0", "SyntheticFactor-v0"]
    boards = {env_id: board(env_id, a=WORLDS + 1, b=WORLDS) for env_id in ids}
    assert [(each.rank, each.wins) for each in overall(boards)] == [(1, 0.5), (1, 0.5)]


@given(st.text("a1 <>&|\\`*_[]()!#~$=+-:@.;/w", min_size=1).filter(lambda t: t == t.strip()))
def test_any_name_stays_text_in_markdown_and_inside_its_folder(name):
    page = Page("", "Title", [], [Table("Table", ["A", "B"], [[Cell(name), Cell("end")]], "")])
    assert cells(_page(page)) == [html.escape(name), "end"]
    path = place_of("Board", SAMPLE.entry.model_copy(update={"name": name}), Path("top"))
    assert re.fullmatch(r"top/submissions/Board/[a-z0-9-]+\.json", path.as_posix())


def test_hostile_names_stay_text_on_a_site_that_stands_alone(submitted, fbgym):
    for name in HOSTILE:
        submitted(name=name, author=name, note=name)
    assert fbgym("leaderboard").status == 0
    site = Path("leaderboards/site")
    shown = map(html.unescape, cells(Path("leaderboards/SyntheticFactor-v0.md").read_text("utf-8")))
    assert set(HOSTILE) <= set(shown)
    for path in site.glob("*.html"):
        text = path.read_text("utf-8")
        assert "<script" not in text
        for target in re.findall(r'(?:href|src)="(?!data:)([^"]*)"', text):
            assert (site / target).is_file()
    legend = ElementTree.parse(site / "SyntheticFactor-v0-speed.svg").getroot().itertext()
    assert set(HOSTILE[1:]) <= set(legend)
    assert "empty until someone who has all ten days" in (site / "YahooReplay-v0.html").read_text()


def test_tables_go_stale_with_a_submission_and_a_rerun_holds_for_one_file(submitted, edit, fbgym):
    def row():
        fbgym("leaderboard")
        assert fbgym("leaderboard", "--check").status == 0
        return Path("leaderboards/SyntheticFactor-v0.md").read_text().split("| Averager |")[1][:90]

    path = submitted()
    assert "| no |" in row()
    assert overall_head() == ""
    fbgym("verify", "--rerun", "--workers", 1, "--record", "leaderboards/reruns.json")
    stale = fbgym("leaderboard", "--check")
    assert (stale.status, "SyntheticFactor-v0.md" in stale.err) == (1, True)
    assert "| exact, fresh " in row()
    edit(path, lambda fields: fields.update(hardware="another"))
    assert "| no |" in row()
    submitted(name="Wanderer", explore=1.0)
    assert cells(overall_head(n_rows=1)) == ["1", "Averager", "100.0%", "1 of 1"]
    submitted(author="Rival", explore=1.0)
    assert "| Averager (Tester) |" in overall_head()


@pytest.mark.parametrize("place", ["a.json", "submissions/a.json", "submissions/LastFM-v0/a.json"])
def test_a_misplaced_or_repeated_submission_is_an_error(place, submitted, fbgym):
    path, copy = submitted(), Path("leaderboards", place)
    copy.parent.mkdir(exist_ok=True)
    copy.write_bytes(path.read_bytes())
    done = fbgym("leaderboard")
    assert (done.status, f"It belongs at {path}" in done.err) == (2, True)
    done = fbgym("verify")
    assert (done.status, done.out[:6], f"It belongs at {path}" in done.err) == (1, "1 of 2", True)
    assert fbgym("verify", copy).status == ("submissions" in place)
    assert fbgym("verify", copy.rename("download.json"), path, path.parent).status == 0


def test_a_readme_that_somebody_wrote_is_not_overwritten(tiny, fbgym):
    Path("README.md").write_text("Mine")
    assert fbgym("leaderboard", ".").status == 2
    assert [path.read_text() for path in Path().iterdir()] == ["Mine"]


def test_each_built_in_agent_keeps_a_style_of_its_own_among_any_others():
    alone = {name: styles([name])[name] for name in built_in_agents()}
    together = styles([*alone, *"abcdefghijkl"])
    assert alone.items() <= together.items()
    assert len(set(together.values())) == len(together)
