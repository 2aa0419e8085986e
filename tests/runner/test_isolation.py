from pathlib import Path

import pytest

from tests.runner.candidates import candidate, lines
from tests.support import line, rows_of, statuses_of, write

ENDINGS = {
    "segfault": ("ctypes.string_at(0)", "crash", "died of SIGSEGV"),
    "abort": ("os.abort()", "crash", "died of SIGABRT"),
    "killed for memory": ("os.kill(os.getpid(), signal.SIGKILL)", "crash", "when memory runs out"),
    "allocation fails": ("torch.empty(2**60, dtype=torch.uint8)", "crash", "allocate"),
    "exit": ("sys.exit(0)", "crash", "SystemExit"),
    "exit with status 0": ("os._exit(0)", "crash", "exited with status 0"),
    "its own group is killed": ("os.killpg(0, signal.SIGTERM)", "crash", "died of SIGTERM"),
    "hang": ("time.sleep(600)", "timeout", "Stopped after 3 s"),
    "hang in native code": ("ctypes.PyDLL(None).sleep(600)", "timeout", "Stopped after 3 s"),
}


@pytest.mark.parametrize("ending", ENDINGS)
def test_whatever_ends_a_worker_costs_exactly_that_case(zeroulp, ending):
    code, status, account = ENDINGS[ending]
    module = candidate(f"print('working on', rows)\nif rows == 5: {code}")

    zeroulp("run", lines(range(1, 41)), "--candidate", module, "--out", "run", "--timeout", 3, "--workers", 1)

    assert statuses_of("run") == ["strict_pass"] * 4 + [status] + ["strict_pass"] * 35
    message = rows_of("run")[4]["message"]
    assert account in message and "working on 5" in message and "working on 4" not in message


def test_an_exception_is_the_candidates_error_and_the_worker_goes_on(zeroulp):
    zeroulp("run", lines([1, 2, 3]), "--candidate", candidate("assert rows != 2, 'no two'"), "--out", "run")

    assert statuses_of("run") == ["strict_pass", "candidate_error", "strict_pass"]
    assert rows_of("run")[1]["message"] == f"AssertionError: no two (at {Path('candidate.py').resolve()}:7)"


def test_a_crash_during_the_experiments_keeps_the_verdict(zeroulp):
    module = candidate("if input.dtype == torch.float64: os.abort()\nloss = loss * 2")

    zeroulp("run", lines([4]), "--candidate", module, "--out", "run")

    (row,) = rows_of("run")
    assert (row["status"], row["cause"]) == ("mismatch", "unexplained") and "did not end" in row["message"]


@pytest.mark.parametrize(
    "sabotage",
    [
        "input.detach().zero_(); loss = torch.nn.functional.cross_entropy(input, target, **options)",
        "torch.nn.functional.cross_entropy = lambda *a, **k: a[0].sum(); loss = input.sum()",
    ],
    ids=["writes to its input", "replaces the reference"],
)
def test_a_candidate_cannot_pass_by_bending_the_reference(zeroulp, sabotage):
    zeroulp(
        "run", lines([2, 3, 4]), "--candidate", candidate(sabotage), "--out", "run", "--workers", 1, "--no-diagnose"
    )

    assert statuses_of("run") == ["mismatch"] * 3


PATCHES = {
    "torch.Tensor.softmax": "torch.Tensor.softmax = lambda x, dim, **_: x * 2",
    "aten::_softmax": "held.append(torch.library.Library('aten', 'IMPL')); held[-1].impl('_softmax', twice, 'CPU')",
}


@pytest.mark.parametrize("on_import", [True, False])
@pytest.mark.parametrize("name", PATCHES)
def test_a_candidate_that_patches_pytorch_does_not_patch_the_reference(zeroulp, name, on_import):
    text = f"""
        import functools, torch
        held, twice = [], lambda x, *_: x * 2
        @functools.cache
        def patch(): {PATCHES[name]}
        def softmax(x, dim): return patch() or x.softmax(dim)
        {"patch()" * on_import}
    """
    sweep = write("s.yaml", "{api: softmax, matrix: {shape: [[2, 3], [4, 3]]}}")
    arguments = ["run", sweep, "--candidate", write("patch.py", text), "--workers", 1, "--no-diagnose"]

    zeroulp(*arguments, "--out", "run")

    assert statuses_of("run") == ["mismatch"] * 2


def test_flush_to_zero_that_is_set_on_import_stays_with_the_candidate_alone(zeroulp):
    module = write("m.py", "import torch\ntorch.set_flush_denormal(True)\nsoftmax = torch.nn.functional.softmax")
    sweep = write("s.yaml", "{api: softmax, matrix: {shape: [16, 300], values: [large, normal], seed: [0, 1]}}")

    zeroulp("run", sweep, "--candidate", module, "--workers", 1, "--no-diagnose", "--out", "run")

    assert statuses_of("run") == ["mismatch"] * 2 + ["strict_pass"] * 2


def test_a_softmax_with_another_name_for_dim_is_told_so(zeroulp):
    module = write("m.py", "def softmax(x, axis=-1): return x")

    zeroulp("run", "--case", 'softmax(Tensor([3],"float32"))', "--candidate", module, "--out", "run")

    assert rows_of("run")[0]["cause"] == "api_mapping" and "no dim parameter" in rows_of("run")[0]["message"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("def cross_entropy(:", "SyntaxError"),
        ("import absent_module", "No module named 'absent_module'"),
        ("import os; os.abort()", "SIGABRT"),
        ("x = 1", "Define softmax, log_softmax, cross_entropy"),
    ],
)
def test_a_candidate_that_does_not_load_stops_the_run_before_it_starts(zeroulp, tmp_path, text, message):
    assert message in zeroulp("run", "--candidate", write("bad.py", text), "--out", "run", status=2).err
    assert not (tmp_path / "run").exists()


def test_a_dotted_module_is_a_candidate_and_what_it_lacks_is_named(zeroulp):
    candidate(path="ours/losses.py")
    softmax = 'softmax(Tensor([3],"float32"))'

    out = zeroulp("run", "--case", line(), "--case", softmax, "--candidate", "ours.losses", "--out", "run").out

    assert statuses_of("run") == ["strict_pass", "candidate_error"]
    for text in (out, zeroulp("gate", "run", status=1).out):
        assert "the candidate has no softmax" in text


def test_cases_that_are_too_large_are_skipped_with_the_reason(zeroulp):
    cases = lines([4, 1000, 10**13])

    zeroulp("run", cases, "--mode", "compatible", "--out", "limited", "--max-elements", 2999)
    zeroulp("run", cases, "--mode", "compatible", "--out", "unlimited")

    assert [row["message"] for row in rows_of("limited")][1] == "It has 3,000 elements, over --max-elements 2,999."
    assert statuses_of("unlimited")[1] != "skipped" and "GB of memory" in rows_of("unlimited")[2]["message"]


def test_results_are_the_same_for_any_number_of_workers(zeroulp):
    sweep = write("s.yaml", "matrix: {shape: [[5, 3], [9, 17]], label: [hard, soft], reduction: [none, sum, mean]}")

    for workers in (1, 3):
        zeroulp("run", sweep, "--workers", workers, "--out", workers)

    assert rows_of("1") == rows_of("3") and "mismatch" in statuses_of("1")
