import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
from matplotlib.figure import Figure
from playwright.sync_api import sync_playwright

import seedwise as sw
from seedwise.core.decisions import Scoring
from seedwise.display.options import command_line
from seedwise.display.text import percent
from seedwise.measure.plots import plot_unstable_rows

from tests.samples import members

P, Y = members(classes=2)
MARKUP = "<script>document.title='ran'</script>$\\x$ 行"


@pytest.mark.parametrize(
    "pool",
    [
        sw.Pool(*members(40)),
        sw.Pool(P[:2]),
        sw.Pool(P[[0, 0, 0]], Y),
        sw.Pool(P.argmax(2), Y),
        sw.Pool(np.zeros((3, 2), int)),
        sw.Pool(P / 2, np.eye(2)[Y]),
        sw.Pool(np.log(P[..., 0]), np.log(P[0, :, 0]), threshold=-1.0),
    ],
)
def test_every_kind_of_pool_gives_the_same_page_twice(pool):
    page = sw.report(pool).to_html()
    assert page == sw.report(pool).to_html()
    assert page.count("<img") == 4 + ("competent?" in page)
    assert ">nan<" not in page


def test_the_page_in_a_real_browser(tmp_path):
    chromium = next(filter(None, map(shutil.which, ("chromium", "google-chrome"))), None)
    if chromium is None and not os.environ.get("CI"):
        pytest.skip("Chromium is not installed")
    names = [f"{MARKUP}{i}" for i in range(80)]
    pool = sw.Pool(P, np.array(["no", MARKUP])[Y], None, ["no", MARKUP], names[:6], names)
    report = sw.report(pool)
    report.save(tmp_path / "report.html")

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        page = browser.new_page(viewport={"width": 400, "height": 800})
        fetched, complaints = [], []
        page.on("request", lambda request: fetched.append(request.url))
        page.on("console", lambda message: complaints.append(message.text))
        page.goto((tmp_path / "report.html").as_uri())

        assert (page.title(), complaints) == ("Stability report", [])
        assert [url for url in fetched if not url.startswith("data:")] == [page.url]
        assert page.locator("script").count() == 0
        assert page.locator(".verdict p").all_inner_texts() == report.verdict
        assert page.evaluate("[...document.images].map(i => i.naturalWidth > 0)") == [True] * 5
        tops = [page.locator(s).first.bounding_box()["y"] for s in (".verdict", "img", "table")]
        assert tops == sorted(tops)
        assert page.evaluate("document.documentElement.scrollWidth") <= 400
        browser.close()


def test_a_multilabel_report_says_which_statistics_are_per_label(rng):
    scores = rng.beta(0.2, 0.8, (200, 6))
    runs = np.clip(scores + rng.normal(0, 0.03, (5, 200, 6)), 0, 1)
    differ = ((runs >= 0.5) != (runs[:, None] >= 0.5))[np.triu_indices(5, 1)]
    by_row, by_label = percent(differ.any(axis=2).mean()), percent(differ.mean())
    report = sw.report(sw.Pool(runs, kind="multilabel"))
    assert f"{by_row} of rows change on at least one label" in report.verdict[0]
    assert f"flips per label between retrains from {by_label}" in report.gain.answer
    assert ">Flips per label between retrains<" in report.to_html()
    assert "rows changed on at least one label" in sw.flips(*runs[:2]).verdict[0]


def test_the_advice_to_supply_the_truth_suits_the_caller():
    assert "(y=)" in sw.report(sw.Pool(P)).findings[-1].advice
    with command_line():
        assert "(--truth)" in sw.report(sw.Pool(P)).findings[-1].advice


def test_a_threshold_of_zero_is_drawn():
    values = np.log(P[..., 0]) + 1
    ax = Figure().add_subplot()
    plot_unstable_rows(ax, sw.stability(sw.Pool(values)).rows, "values", Scoring(0.0))
    assert [line.get_label() for line in ax.lines] == ["threshold"]


def test_measuring_does_not_load_matplotlib():
    script = (
        "import sys, seedwise as sw; pool = sw.Pool([[0, 1, 1], [0, 0, 1], [1, 1, 1]], [0, 1, 1]);"
        "sw.report(pool), sw.combine(pool), sw.flips([0, 1], [1, 1]);"
        "assert 'matplotlib' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
