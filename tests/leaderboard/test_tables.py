import html
import re
import shlex
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from fbgym.cli.settings import parse_agents
from fbgym.leaderboard import pages, ranking
from fbgym.leaderboard.content import Page, Section, repeat_command
from fbgym.leaderboard.folder import SubmissionFile
from fbgym.leaderboard.markdown import _page, write_tables
from fbgym.leaderboard.submission import Submission, place_of
from fbgym.report.markdown import overall_head
from fbgym.report.table import Cell, Table

SAMPLE = Submission.read(Path(__file__).with_name("version-1.json"))
CORE = ["SyntheticFactor-v0", "SyntheticDiverse-v0"]


@pytest.fixture(autouse=True)
def _a_core_of_two_boards(monkeypatch):
    for module in pages, ranking:
        monkeypatch.setattr(module, "core_ids", lambda: CORE)


def cells(markdown):
    page = MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(markdown)
    return re.findall(r"<td[^>]*>(.*?)</td>", page)


def test_only_the_core_counts_overall_and_no_outsider_unranks_anybody(submitted):
    folder = Path("leaderboards")

    def overall():
        return pages.read_rankings(folder).overall

    submitted(env_id=CORE[0])
    submitted(env_id=CORE[0], name="Wanderer", explore=1.0)
    assert "No agent has that yet" in _page(pages.main_pages(pages.read_rankings(folder))[0])
    assert overall_head() == ""
    submitted(env_id=CORE[1])
    submitted(env_id=CORE[1], name="Wanderer", explore=1.0)
    before = overall()
    assert [(each.agent, each.rank) for each in before] == [("Averager", 1), ("Wanderer", 2)]
    assert abs(before[1].score.mean) < 0.1  # it picks at random
    assert cells(overall_head(n_rows=1))[:3] == ["Averager", "1", f"{before[0].score.mean:.3f}"]

    for name in "ab":
        submitted(env_id="SyntheticDiverseWarm-v0", name=name, author="Outsider")
        submitted(env_id=CORE[0], name=name, author="Outsider")
    assert overall() == before
    submitted(author="Rival")
    assert "| Averager (Tester) |" in overall_head()


def test_fusions_sight_of_the_test_half_stands_beside_its_scores_there(monkeypatch):
    monkeypatch.setattr(pages, "core_ids", lambda: ["MovieLens-v1", "KuaiRec-v0"])
    code = SAMPLE.entry.code.model_copy(update={"agent": "fusion"})
    entry, files = SAMPLE.entry.model_copy(update={"code": code}), {}
    for env_id in "MovieLens-v1", "KuaiRec-v0":
        environment = SAMPLE.environment.model_copy(update={"id": env_id})
        submission = SAMPLE.model_copy(update={"entry": entry, "environment": environment})
        files[env_id] = [SubmissionFile(Path("a/b/c.json"), "", submission)]
    texts = {page.name: _page(page) for page in pages.main_pages(ranking.Rankings.of(files))}
    assert [name for name in texts if "test half of MovieLens-v1, so" in texts[name]] == [
        "",
        "MovieLens-v1",
    ]
    assert "which saw test clicks" not in texts["KuaiRec-v0"]


@given(st.text("a1 '\"$`;&|(){}=\\", min_size=1))
def test_the_command_that_repeats_an_entry_gives_its_settings_as_text(value):
    params = {"alpha": value, "prior_picks": [1, 2.5]}
    entry = SAMPLE.entry.model_copy(update={"params": params})
    words = shlex.split(repeat_command(SAMPLE.model_copy(update={"entry": entry})))
    given = [word.partition("=")[2] for word in words if word.startswith("--")][1:]
    assert parse_agents(given[:1], given[1:])[0].params == params


@given(st.text("a1 <>&|\\`*_[]()!#~$=+-:@.;/w", min_size=1).filter(lambda t: t == t.strip()))
def test_any_name_stays_text_in_markdown_and_inside_its_folder(name):
    table = Table("Table", ["A", "B"], [[Cell(name), Cell("end")]])
    page = Page("", "Title", [], [Section("Section", table=table)])
    assert cells(_page(page)) == [html.escape(name), "end"]
    path = place_of("Board", SAMPLE.entry.model_copy(update={"name": name}), Path("top"))
    assert re.fullmatch(r"top/submissions/Board/[a-z0-9-]+\.json", path.as_posix())


def test_tables_go_stale_with_a_submission_and_a_rerun_holds_for_one_file(submitted, edit, fbgym):
    def row():
        write_tables(pages.main_pages(pages.read_rankings(folder)), folder)
        assert fbgym("leaderboard", "--check").status == 0
        text = (folder / "SyntheticFactor-v0.md").read_text("utf-8")
        return text.split("| Averager |")[1].partition("\n")[0]

    path, folder = submitted(), Path("leaderboards")
    assert "| not yet |" in row()
    fbgym("verify", "--rerun", "--workers", 1, "--record", "leaderboards/reruns.json")
    stale = fbgym("leaderboard", "--check")
    assert (stale.status, "SyntheticFactor-v0.md" in stale.err) == (1, True)
    assert "| identical; " in row()
    edit(path, lambda fields: fields.update(hardware="another"))
    assert "| not yet |" in row()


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
