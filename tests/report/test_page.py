"""report.html in real Chromium."""

import shlex
import shutil
from dataclasses import replace

import pytest

from harness.report.html import write_html
from harness.report.summary import summarise
from harness.store.folder import RunFolder
from tests.report.runs import CRASH, PASS, case_id, residual, stored_run
from tests.support import line

playwright = pytest.importorskip("playwright.sync_api")
CHROMIUM = shutil.which("chromium") or shutil.which("google-chrome")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs chromium or google-chrome on PATH")
ROWS = "#table tbody tr"


@pytest.fixture(scope="module")
def browser():
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=CHROMIUM, args=["--disable-quic"])


@pytest.fixture
def show(browser):
    """Opens a run's report offline. Any error in the page, or request beyond its own file, fails the test."""
    problems, context = [], browser.new_context(offline=True, viewport={"width": 1280, "height": 720})

    def opened(run):
        write_html(run, summarise(run))
        page, address = context.new_page(), (run.folder / "report.html").as_uri()
        page.on("pageerror", lambda error: problems.append(error))
        page.on("console", lambda message: problems.append(message.text))
        page.on("request", lambda request: request.url == address or problems.append(request.url))
        page.goto(address)
        return page

    yield opened
    context.close()
    assert problems == []


@pytest.fixture
def run(tmp_path):
    compatible = dict.fromkeys(range(1, 61), PASS) | {7: CRASH}
    fast = compatible | {3: residual(max_ulp=9), 4: residual(max_ulp=10), 5: residual("formula")}
    return RunFolder(stored_run(tmp_path / "a run", compatible, fast)).read()


def test_the_first_screen_says_how_many_what_is_left_and_on_what(show, run):
    page = show(run)

    for text in ("56 of 60", "59 of 60", "+3", "same terms, another summation tree", "the host CPU, no GPU"):
        playwright.expect(page.locator("#overview").get_by_text(text)).to_be_in_viewport(ratio=1)


def test_the_page_fits_a_phones_width(show, run):
    page = show(run)

    page.set_viewport_size({"width": 380, "height": 800})

    assert page.evaluate("document.documentElement.scrollWidth") == 380


def test_the_table_searches_filters_sorts_and_turns_pages(show, run):
    page = show(run)
    position = page.locator("#position")

    page.click("#next")
    assert position.inner_text() == "51 to 100 of 120"
    page.fill("#search", "sigsegv")
    assert position.inner_text() == "1 to 2 of 2"
    page.fill("#search", "")
    page.select_option("#filter-status", "mismatch")
    page.get_by_role("button", name="max_ulp").click()
    assert page.locator(f"{ROWS} td:last-child").all_inner_texts() == ["1", "9", "10"]
    page.locator("#fast-formula").get_by_role("button").click()
    assert page.locator(f"{ROWS} td:first-child").all_inner_texts() == [case_id(5)]


def test_the_keyboard_reaches_a_residuals_evidence_and_commands(show, run):
    page = show(run)
    page.focus("#search")
    page.keyboard.type(f"{case_id(3)} fast")
    for _ in range(30):
        if page.evaluate("document.activeElement.textContent") != case_id(3):
            page.keyboard.press("Tab")

    page.keyboard.press("Enter")

    detail = page.locator(".detail")
    assert "Closer to the exact value: candidate" in detail.inner_text() and "repeats its bits" in detail.inner_text()
    explain, rerun = map(shlex.split, detail.locator("pre").all_inner_texts()[1:])
    assert explain == ["zeroulp", "explain", str(run.folder), case_id(3), "--mode", "fast"]
    assert rerun == ["zeroulp", "run", "--case", line(3), "--mode", "fast"]


def test_the_page_follows_the_systems_theme_and_the_button_overrides_it(show, run):
    page = show(run)

    def background():
        return page.evaluate("getComputedStyle(document.body).backgroundColor")

    light = background()
    page.emulate_media(color_scheme="dark")
    assert background() != light
    page.click("#theme")
    assert background() == light


def test_markup_and_quotes_in_users_text_stay_text(show, tmp_path):
    text = """</script><img src=x onerror="document.title=1"><!-- '$(id)' {{ 1 + 1 }}"""
    page = show(RunFolder(stored_run(tmp_path, {text: CRASH | {"message": text}})).read())

    page.click(f"{ROWS} button")

    config, _, rerun = page.locator(".detail pre").all_inner_texts()
    assert config == shlex.split(rerun)[3] == page.locator("#residuals pre").inner_text() == text
    assert page.locator("img").count() == 0


def test_of_100_000_rows_only_one_page_is_drawn_and_all_are_searched(show, run):
    results = [run.results[number % 120]._replace(case_id=f"c{number:015x}") for number in range(100_000)]
    page = show(replace(run, results=results))

    assert (page.locator(ROWS).count(), page.inner_text("#position")) == (50, "1 to 50 of 100,000")
    page.fill("#search", results[-1].case_id)
    assert page.locator(f"{ROWS} td:first-child").all_inner_texts() == [results[-1].case_id]
