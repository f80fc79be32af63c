"""The site, with a filled board of a real log and outside authors' entries as fixtures."""

import html
import re
import shutil
from xml.etree import ElementTree

import pandas as pd
import pytest

import fbgym as package

MARKUP = ["<script>alert(1)</script>", "a|b", "../../up", "=SUM(A1)", "$x^$ [a](b) 名前 \\|"]
BOARD = "SyntheticFactor-v0"
BROWSER = next(
    filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None
)


@pytest.fixture
def site(request, tmp_path_factory):
    """Built once, by the first test that needs it."""
    built = tmp_path_factory.getbasetemp() / "site"
    if not built.exists():
        submitted, real_log, fbgym = map(
            request.getfixturevalue, ["submitted", "real_log", "fbgym"]
        )
        for name in MARKUP:
            submitted(name=name, author=name, note=name)
        submitted(name="Wanderer", author="An outsider", explore=1.0)
        package.submit("item-ucb", real_log.env_id, "Somebody with the log")
        assert fbgym("leaderboard").status == 0
        shutil.move("leaderboards/site", built)
    return built


def test_the_site_stands_alone_and_keeps_text_as_text(site):
    for path in site.glob("*.html"):
        text = path.read_text("utf-8")
        assert text.count("<script") == 1
        for target in re.findall(r'(?:href|src)="(?!data:)([^"#]*)', text):
            assert (site / target).is_file()
    page = html.unescape((site / f"{BOARD}.html").read_text("utf-8"))
    assert all(f">{name}</a>" in page for name in MARKUP)
    assert "explore=0.1" in page  # a default
    assert "defaults: not declared" in page
    legend = ElementTree.parse(site / f"{BOARD}-speed.svg").getroot().itertext()
    assert set(MARKUP) <= set(legend)
    standings = pd.read_csv(site / f"tables/{BOARD}-standings.csv")
    assert (standings["rank"].tolist(), "'=SUM(A1)" in {*standings["agent"]}) == (
        [1] * 5 + [6],
        True,
    )
    assert "32 periods of time" in (site / "YahooReplay-v0.html").read_text("utf-8")
    assert "empty until someone who has" in (site / "OpenBanditReplay-v0.html").read_text("utf-8")


@pytest.mark.skipif(not BROWSER, reason="needs Chromium")
def test_the_site_works_in_a_browser_wide_on_a_phone_and_without_scripts(site):
    api = pytest.importorskip("playwright.sync_api")
    with api.sync_playwright() as playwright:
        browser, faults = playwright.chromium.launch(executable_path=BROWSER), []

        def opened(name, width, **options):
            page = browser.new_page(
                viewport={"width": width, "height": 800}, offline=True, **options
            )
            for event in ("pageerror", "dialog", "requestfailed"):
                page.on(event, lambda fault: faults.append(fault))
            page.goto((site / name).as_uri())
            return page

        page = opened(f"{BOARD}.html", 900)
        names = page.locator("#standings tbody tr:visible th")
        assert names.all_inner_texts()[-1] == "Wanderer"
        for _ in range(2):
            page.locator("#standings").get_by_role("button", name="Score").click()
        assert names.first.inner_text() == "Wanderer"
        left = names.first.bounding_box()["x"]
        assert page.locator("#standings .scrolls").evaluate(
            "e => (e.scrollLeft = 999, e.scrollLeft)"
        )
        assert names.first.bounding_box()["x"] == pytest.approx(left, abs=1)
        page.locator("#standings input").fill("OUTSIDER")
        assert names.all_inner_texts() == ["Wanderer"]
        assert page.evaluate("[...document.images].every(image => image.naturalWidth)")
        names.first.get_by_role("link").click()
        page.wait_for_url("**/agent-*")
        assert "Averager.explore=1.0" in page.locator("pre").first.inner_text()

        page = opened("index.html", 390, java_script_enabled=False)
        for board in BOARD, "YahooReplay-v0", "LastFM-v0":
            page.get_by_text("Menu").click()
            page.locator("nav").get_by_role("link", name=board, exact=True).click()
            page.wait_for_url(f"**/{board}.html")
            right = "all => Math.max(...all.map(each => each.getBoundingClientRect().right))"
            assert page.locator("main *").evaluate_all(right) <= 390
        verdict = page.locator(".audit.flawed p").first
        assert ("leaks" in verdict.inner_text(), verdict.bounding_box()["y"] < 300) == (True, True)
        browser.close()
    assert faults == []
