"""report.html in real Chromium."""

import re
import shlex
import shutil
from contextlib import suppress
from dataclasses import replace
from math import inf
from pathlib import Path

import numpy as np
import psutil
import pytest

from harness.findings import Finding
from harness.report.html import write_html
from harness.report.summary import summarise
from harness.store.folder import RunFolder
from harness.store.results import DifferenceMap
from tests.report.runs import CRASH, PASS, case_id, diagnosed, measured, residual, stored_run
from tests.support import ROOT, line, rows_of, write
from tests.tracing.models import Wrapper, compared, models

playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect
CHROMIUM = shutil.which("chromium") or shutil.which("google-chrome")
QUIET = ["--disable-quic", "--disable-background-networking", "--disable-component-update", "--disable-sync"]
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs chromium or google-chrome on PATH")
ROWS = "#table > tbody > tr:not(.detail)"

ORDER = Finding("reduction_order", "Sum over classes", "adds first to last", "adds in pairs", ("loss",), "proven")
EXP = Finding("math_function", "exp", "uses exp2", "uses expf", ("loss",), "proven")
PICTURED = diagnosed(EXP, ORDER._replace(trees=(list(range(64)), [[0, 1], [2, 3], list(range(4, 64))]))) | {
    "errors": measured(loss=0.5, grad=inf, reference=3)["errors"],
    "programs": (("m = max(x)", "m = max(x)"), ("e = exp2((x - m) * 1.442695)" + " + 0" * 30, "e = exp(x - m)")),
    "maps": (DifferenceMap("grad", (2, 64), ("0" * 16, "0" * 15 + "8")),),
}


@pytest.fixture(scope="module")
def browser():
    this = psutil.Process()
    before = set(this.children())
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=CHROMIUM, args=QUIET)
        # A side that a test forked holds the driver's pipe open, and stopping it would then wait for ever.
        for child in set(this.children()) - before:
            with suppress(psutil.Error):
                if child.cmdline() == this.cmdline():
                    for process in (*child.children(recursive=True), child):
                        process.kill()


@pytest.fixture
def show(browser):
    """Opens a run's report offline. Any error in the page, or request beyond its own file, fails the test."""
    problems, context = [], browser.new_context(offline=True, viewport={"width": 1280, "height": 720})

    def opened(run, view=""):
        """A folder is shown as it is, and a run gets its page first."""
        if not isinstance(run, Path):
            write_html(run, summarise(run))
            run = run.folder
        page, address = context.new_page(), (run.resolve() / "report.html").as_uri()
        page.on("pageerror", lambda error: problems.append(error))
        page.on("console", lambda message: problems.append(message.text))
        page.on("request", lambda request: request.url == address or problems.append(request.url))
        page.goto(address + view)
        return page

    yield opened
    context.close()
    assert problems == []


@pytest.fixture
def run(tmp_path):
    compatible = dict.fromkeys(range(1, 56), PASS) | {7: CRASH, 8: PASS | {"unstable": "atomics"}}
    compatible |= {line(dtype=dtype): PASS for dtype in ("float16", "bfloat16")}
    compatible |= {line(options='reduction="sum"'): PASS, 56: {"status": "skipped"}}
    compatible |= {57: {"status": "candidate_error"}, 58: diagnosed(EXP) | {"status": "candidate_error"}}
    fast = compatible | {
        3: diagnosed(ORDER) | {"max_ulp": 9},
        4: residual(max_ulp=10),
        5: residual("formula"),
        6: PICTURED,
    }
    return RunFolder(stored_run(tmp_path / "a run", compatible, fast)).read()


def listed(page):
    return page.locator(f"{ROWS} > td:first-child").all_inner_texts()


def total(page):
    position = page.inner_text("#position")
    return 0 if position == "No case matches." else int(position.split()[-1].replace(",", ""))


def commands(page):
    return [shlex.split(text) for text in page.locator(".command pre").all_inner_texts()]


def test_the_first_screen_says_how_many_what_to_change_and_on_what(show, run):
    page = show(run)

    for text in ("52 of 60", "56 of 60", "+4", "the host CPU, no GPU", "adds first to last", "more accurate side"):
        expect(page.locator("#overview").get_by_text(text).first).to_be_in_viewport(ratio=1)
    assert page.title() == "a run: kernels against PyTorch - zeroulp"


def test_a_fix_links_to_its_cases(show, run):
    page = show(run)

    page.locator(".plan li", has_text="adds first to last").get_by_role("link").click()

    assert listed(page) == [case_id(3), case_id(6)]


def test_an_unfinished_run_claims_no_share(show, tmp_path):
    run = RunFolder(stored_run(tmp_path, {1: PASS, 2: PASS}, finished=False)).read()

    text = show(replace(run, results=run.results[:1])).inner_text("#overview")

    assert "unfinished" in text and "1 not run yet" in text
    assert "100" not in text and "Nothing is left" not in text and "No residuals." not in text


@pytest.mark.slow
def test_every_count_equals_the_list_that_it_links_to(show, run):
    page = show(run)

    counts = page.evaluate(
        """() => [...document.querySelectorAll("a[href*='=']")].filter((a) => !a.closest("#rates")).map((a) => {
            a.click();
            return [a.textContent, document.getElementById("position").textContent];
        })"""
    )

    numbers = [(match[0], shown) for text, shown in counts if (match := re.search(r"\d+", text)) and "=" not in text]
    assert len(numbers) > 25 and [number for number, _ in numbers] == [shown.split()[-1] for _, shown in numbers]


def test_a_cause_counts_and_lists_the_cases_where_it_is_not_the_main_one(show, run):
    page = show(run)

    page.locator("#fast-reduction_order").get_by_role("link", name="3 cases").click()

    assert listed(page) == [case_id(3), case_id(4), case_id(6)]
    assert page.input_value("#filter-cause") == "reduction_order"
    expect(page.locator("#position")).to_be_in_viewport()


def test_a_label_matches_exactly_and_a_word_from_its_start(show, run):
    page = show(run)
    page.fill("#search", "bfloat16, cross_entropy")
    assert total(page) == 2
    totals = {
        "[12,3]": 2,
        "[12,  3],": 2,
        "reduction=sum": 2,
        "reduction=su": 0,
        "float16": 2,
        "loat16": 0,
        "Tensor([4, 3]": 8,
        "sigsegv": 2,
    }

    for words, count in (totals | {"shape=[5,3] fast": 1, "pairs": 2, "usage=plain": 122, "(": 122}).items():
        page.fill("#search", words)
        assert (words, total(page)) == (words, count)


def test_every_label_of_an_open_case_is_a_filter(show, run):
    page = show(run, f"#open={case_id(6)}.fast")
    labels = page.locator(".detail .labels a").all_inner_texts()

    page.locator(".detail").get_by_role("link", name="shape=[6, 3]").click()

    assert listed(page) == [case_id(6)] * 2 and {"reduction=mean", "closer=candidate"} < set(labels)
    page.click("text=Show all")
    page.fill("#search", " ".join(labels))
    assert listed(page) == [case_id(6)]


def test_the_first_click_on_a_distance_puts_the_worst_first(show, run):
    page = show(run, "#status=mismatch")

    page.get_by_role("button", name="max_ulp").click()
    assert page.locator(f"{ROWS} > td:last-child").all_inner_texts() == ["10", "9", "1", "1"]
    page.get_by_role("button", name="max_ulp").click()
    assert listed(page)[-1] == case_id(4)
    page.get_by_role("button", name="error (epsilons)").click()
    assert listed(page)[0] == case_id(6)


@pytest.mark.slow
def test_a_link_a_reload_and_back_give_the_same_view(show, run):
    def view(page):
        controls = [page.input_value(name) for name in ("#search", "#filter-mode")]
        return controls, page.inner_text("#position"), page.inner_text("#table")

    page = show(run)
    views = [view(page)]
    for step in (
        lambda: page.select_option("#filter-mode", "fast"),
        lambda: page.locator("#search").press_sequentially("cross"),
        lambda: page.get_by_role("button", name="shape").click(),
        lambda: page.click("#next"),
        lambda: page.locator(f"{ROWS} button").first.click(),
    ):
        step()
        views.append(view(page))

    linked = show(run.folder, "#" + page.url.split("#")[1])
    assert view(linked) == views[-1] and views[-1][1] == "51 to 61 of 61"
    expect(linked.locator(".detail .config")).to_be_in_viewport()
    page.reload()
    assert view(page) == views[-1]
    for earlier in reversed(views[:-1]):
        page.go_back()
        assert view(page) == earlier


def test_an_address_that_was_mistyped_still_shows_the_table(show, run):
    page = show(run, "#page=99&sort=constructor&open=gone&q=%")

    assert total(page) == 0
    page.click("text=Show all")
    assert total(page) == 122


def is_in_view(page, selector):
    """Whole, with no text cut off, and with the table not scrolled sideways."""
    return page.locator(selector).evaluate_all(
        """(cells) => cells.length > 0 && cells.every((cell) => {
            const { left, right, width } = cell.getBoundingClientRect();
            const frame = cell.closest(".frame").getBoundingClientRect();
            const isInside = width > 0 && left >= frame.left - 1 && right <= frame.right + 1;
            return isInside && cell.scrollWidth <= cell.clientWidth;
        })"""
    )


@pytest.mark.parametrize("sort", ["-max_ulp", "causes"])
def test_the_id_the_mode_and_the_sorted_column_are_in_view_at_every_width(show, tmp_path, sort):
    results = {1: PICTURED | {"max_ulp": 123_456_789}, 2: {"status": "candidate_error"}}
    page = show(RunFolder(stored_run(tmp_path, results, results)).read())

    page.select_option("#sort", sort)

    for width in (1280, 1024, 800, 600, 575, 360):
        page.set_viewport_size({"width": width, "height": 720})
        page.evaluate("new Promise(requestAnimationFrame)")
        assert is_in_view(page, f"{ROWS} > :is(:first-child, .mode, .{sort.lstrip('-')})"), width


def test_the_values_that_a_table_of_rates_leaves_out_are_counted_for_each_mode(show, tmp_path):
    compatible = dict.fromkeys(range(1, 13), residual()) | dict.fromkeys(range(13, 16), PASS)
    page = show(RunFolder(stored_run(tmp_path, compatible, dict.fromkeys(compatible, residual()))).read())

    assert page.locator("#rates tr", has_text="3 others").inner_text().split() == ["3", "others", "0/3", "3/3"]


def test_the_causes_are_on_the_first_screen_beside_a_long_plan_and_say_that_they_overlap(show, tmp_path):
    wordy = [EXP._replace(stage=f"Stage {number} " * 20) for number in range(8)]
    results = {number: diagnosed(ORDER, finding) for number, finding in enumerate(wordy, 1)}

    page = show(RunFolder(stored_run(tmp_path, results, results)).read())

    expect(page.locator("#causes")).to_be_in_viewport(ratio=1)
    assert "counts in each of their rows" in page.inner_text("#causes")


def test_a_link_to_a_view_scrolls_an_open_report_and_back_undoes_a_header_link(show, run):
    page = show(run)
    page.get_by_role("link", name="Pass rates").click()
    expect(page.locator("#overview")).not_to_be_in_viewport()

    page.go_back()

    expect(page.locator("#overview")).to_be_in_viewport()
    page.goto(f"{page.url}#status=crash")
    expect(page.locator("#position")).to_be_in_viewport()
    assert total(page) == 2


def test_a_case_that_cannot_be_opened_is_named(show, run):
    page = show(run, "#open=c0ffee")
    expect(page.get_by_text("This run has no case c0ffee.")).to_be_in_viewport()

    page.goto(page.url.replace("c0ffee", f"{case_id(6)}&status=crash"))
    expect(page.get_by_text("The filters leave out the case")).to_be_in_viewport()
    page.goto(page.url.replace("&status=crash", ""))
    expect(page.locator(".detail .config")).to_be_in_viewport()
    expect(page.locator("#notice")).to_be_hidden()


def test_a_run_with_crashes_and_skips_lists_each_with_its_reason(show, tmp_path):
    timeout, skipped = (
        {"status": "timeout", "message": "Stopped after 9 s."},
        {"status": "skipped", "message": "No fp8."},
    )
    results = {
        1: PASS,
        2: CRASH,
        3: timeout,
        4: skipped,
        "paddle.abs(": {"status": "invalid_config", "message": "Bad."},
    }
    page = show(RunFolder(stored_run(tmp_path, results)).read())

    assert "1 of 3" in page.inner_text(".figure") and "1 case skipped: No fp8." in page.inner_text("#overview")
    for result in list(results.values())[1:]:
        page.locator(".cards").get_by_role("link", name=f"1 {result['status']}").click()
        page.click(f"{ROWS} button")
        assert total(page) == 1 and result["message"] in page.inner_text(".detail")


def test_a_run_that_stopped_before_its_first_result_has_a_page(show, tmp_path):
    run = RunFolder(stored_run(tmp_path, {1: PASS, 2: PASS}, finished=False)).read()

    page = show(replace(run, results=[]))

    expect(page.get_by_text("2 results are missing")).to_be_in_viewport()
    assert total(page) == 0


def test_an_open_case_shows_its_programs_trees_errors_and_map(show, run):
    detail = show(run, f"#open={case_id(6)}.fast").locator(".detail")

    assert detail.locator(".programs .differs code").last.inner_text() == "e = exp(x - m)"
    assert detail.locator(".errors .number").all_inner_texts() == ["0.5", "3", "inf", "3"]
    assert detail.locator(".map .level-8").get_attribute("title").startswith("rows 1, columns 60 to 63")
    assert [tree.locator("path").count() for tree in detail.locator(".tree").all()] == [63, 63]
    assert detail.locator(".tree.candidate .shared").count() == 3  # of 2, of 4 and of all 64 terms
    assert "The candidate is the more accurate side" in detail.inner_text()


def test_a_result_of_format_1_shows_its_whole_message(show, tmp_path):
    run = RunFolder(shutil.copytree(ROOT / "tests/formats/1/run", tmp_path / "old")).read()
    result = run.results[0]

    page = show(run, f"#open={result.case_id}.{result.mode}")

    assert result.message in page.inner_text(".detail")


def test_the_page_and_an_open_case_fit_a_phones_width(show, run):
    page = show(run, f"#open={case_id(6)}.fast")

    page.set_viewport_size({"width": 380, "height": 800})

    assert page.evaluate("document.documentElement.scrollWidth") == 380
    parts = page.locator(".detail :is(p, pre, code, button, .map, .errors, .scroll)")
    assert parts.evaluate_all("(parts) => Math.max(...parts.map((part) => part.getBoundingClientRect().right))") <= 380


def test_the_keyboard_opens_a_case_and_copies_its_command(show, run):
    def tab_to(text, most):
        for _ in range(most):
            if page.evaluate("document.activeElement.textContent") == text:
                return page.keyboard.press("Enter")
            page.keyboard.press("Tab")
        pytest.fail(f"Tab never reaches {text}")

    page = show(run)
    page.focus("#search")
    page.keyboard.type(f"{case_id(3)} fast")

    tab_to(case_id(3), 40)
    tab_to("Copy", 2)

    expect(page.get_by_role("group", name="write a reproducer").get_by_role("button")).to_have_text("Copied")
    page.fill("#search", "")
    page.keyboard.press("ControlOrMeta+V")
    pasted = shlex.split(page.input_value("#search"))
    assert pasted == ["zeroulp", "explain", str(run.folder), case_id(3), "--mode", "fast"]


@pytest.mark.slow
def test_commands_work_from_a_download_in_another_checkout_and_leave_latest_alone(show, zeroulp, tmp_path, monkeypatch):
    write("ci/kernels/mine.py", "def softmax(x, dim):\n    return x.softmax(dim) * 2\n")
    np.savez("ci/x.npz", x=np.ones((2, 3), np.float32))
    monkeypatch.chdir("ci")
    case = 'paddle.nn.functional.softmax(Tensor([2, 3],"float32"), )  # values=x.npz'
    zeroulp("run", "--case", case, "--candidate", "kernels/mine.py", "--forward-only", "--workers", 1)
    download = Path(shutil.copytree("reports/latest", tmp_path / "it's a #1 download"))
    monkeypatch.chdir(Path.cwd().rename(tmp_path / "laptop"))
    latest = Path("reports/latest").readlink()
    page = show(download)

    page.click(f"{ROWS} button")

    explain, rerun = commands(page)
    assert "Reproduce:" in zeroulp(*explain[1:]).out
    assert "forward only" in zeroulp(*rerun[1:]).out
    assert rows_of(download / "rerun")[0]["case_id"] == rows_of(download)[0]["case_id"]
    assert Path("reports/latest").readlink() == latest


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
    result = diagnosed(ORDER._replace(stage=text)) | {"programs": ((text, ""),), "observed": text}
    page = show(RunFolder(stored_run(tmp_path, {text: result}, candidate=text)).read())

    page.click(f"{ROWS} button")

    rerun = commands(page)[1]
    assert page.inner_text(".config") == rerun[3] == rerun[7] == page.inner_text("#residuals pre") == text
    assert page.locator("img").count() == 0


@pytest.mark.slow
def test_of_100_000_rows_only_one_page_is_drawn_and_all_are_searched(show, run):
    results = [run.results[number % 122]._replace(case_id=f"c{number:015x}") for number in range(100_000)]
    page = show(replace(run, results=results))

    assert (page.locator(ROWS).count(), page.inner_text("#position")) == (50, "1 to 50 of 100,000")
    page.fill("#search", results[-1].case_id)
    assert listed(page) == [results[-1].case_id]


def test_a_traces_page_has_its_groups_a_plot_and_a_tree_that_opens(show, tmp_path):
    first, second = models()
    for block in second.blocks:
        block.attention.fused = True
    second.blocks[1].mlp[3].bias.data += 0.5

    page = show(compared(tmp_path, first, second).folder)

    expect(page.locator("#verdict")).to_have_text("failed")
    expect(page.locator("#sources h3")).to_contain_text(
        ["Attention (scaled_dot_product_attention), 2 modules", "weight"]
    )
    shares = [int(text.partition("%")[0]) for text in page.locator(".share span").all_inner_texts()]
    assert shares[0] < shares[1] and sum(shares) == pytest.approx(100, abs=1)
    assert page.locator("#layers circle:not(.carried)").count() == 3
    page.click("#close")
    expect(page.locator(".tree .found:visible")).to_have_count(0)
    page.click("#open")
    expect(page.locator(".tree .found:visible")).to_have_count(3)
    page.locator(".tree .found").last.click()
    expect(page.locator("#group-2")).to_be_in_viewport()
    page.click("#theme")
    assert page.evaluate("document.documentElement.className") == "dark"
    page.set_viewport_size({"width": 380, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") == 380


def test_a_traces_page_is_green_only_if_all_was_paired_and_keeps_names_as_text(show, tmp_path):
    first, second = models()
    expect(show(compared(tmp_path, first, second).folder).locator("#verdict")).to_have_text("passed")
    name = "<img src=x onerror=alert(1)>"
    second.add_module(name, Wrapper(second.head, lambda y: y + 1))
    second.register_forward_hook(lambda model, args, result: print(model.get_submodule(name)(model.embed.weight)))

    page = show(compared(tmp_path, first, second).folder)

    expect(page.locator("#verdict")).to_have_text("failed")
    expect(page.locator("#sources .warning")).to_contain_text(name)
    assert page.locator("img").count() == 0
