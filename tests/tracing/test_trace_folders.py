"""A trace's folder, its commands, and what is said of a wrong one."""

import copy
import pickle
import shutil
import threading
from pathlib import Path

import pytest
import torch

from harness.store.traces import TRACE_FORMAT
from tests.support import ROOT, python
from tests.tracing.models import WideNorm, decode, forward, models, named, train
from zeroulp import UsageError, trace


def traced(model, folder, run=forward, **options):
    with trace(model, folder, **options) as found:
        run(model)
    return found


@pytest.fixture
def pair(zeroulp):
    """The first is traced in `first`. The second has other norms in its last block."""
    first, second = models()
    second.blocks[1].norm.__class__ = WideNorm
    traced(first, "first")
    return first, second


def test_the_gate_is_green_for_the_same_run_and_red_for_a_source(pair, zeroulp):
    traced(pair[0], "same", against="first")
    traced(pair[1], "other", against="first", diagnose=False)
    shutil.rmtree("first")

    assert "No source among 25 calls of 23 modules" in zeroulp("gate", "same").out
    assert "blocks.1.norm" in zeroulp("gate", "other", status=1).out
    assert "takes no limit" in zeroulp("gate", "other", "--max-error", 100, status=2).err
    Path("other/report.html").unlink()
    assert "Report: other/report.html" in zeroulp("report", "other").out and Path("other/report.html").exists()


def test_the_gate_has_no_verdict_for_a_plain_trace_nor_after_a_run_that_failed(pair, zeroulp):
    for options in ({"against": "missing"}, {"against": "first", "run": lambda model: model(None)}):
        traced(pair[0], "second", against="first")
        with pytest.raises((UsageError, TypeError)):
            traced(pair[0], "second", **options)
        assert "has no verdict" in zeroulp("gate", "second", status=2).err
    assert "has no verdict" in zeroulp("gate", "first", status=2).err


def test_diff_names_the_first_source_of_two_plain_traces(pair, zeroulp):
    traced(pair[0], "same")
    traced(pair[1], "other")
    traced(pair[1], "decoded", decode)

    assert "No source among 25 calls of 23 modules." in zeroulp("diff", "first", "same").out
    assert "First source: blocks.1.norm (WideNorm)" in zeroulp("diff", "first", "other").out
    assert "First source: blocks.1.norm" in zeroulp("diff", "first", "decoded").out
    assert "is not a trace" in zeroulp("diff", "first", ".", status=2).err


def test_diff_finds_a_wrong_backward_pass(zeroulp):
    first, second = models()
    second.blocks[0].attention.out.register_full_backward_hook(lambda module, into, out: (into[0] * 2,))
    traced(first, "first", train)
    traced(second, "second", train)

    assert "First source: blocks.0.attention.out (Linear, backward)" in zeroulp("diff", "first", "second").out


@pytest.mark.slow
def test_a_trace_of_another_process_can_be_moved_and_compared(tmp_path):
    python(f"""
        import zeroulp
        from tests.tracing.models import models, train
        with zeroulp.trace(model := models()[0], {str(tmp_path / "there")!r}):
            train(model)
    """)
    (tmp_path / "there").rename(tmp_path / "here")

    assert traced(models()[0], tmp_path / "second", train, against=tmp_path / "here")


def test_a_call_on_another_thread_is_followed(pair):
    def on_a_thread(model):
        thread = threading.Thread(target=forward, args=(model,))
        thread.start()
        thread.join()

    assert named(traced(pair[1], "second", on_a_thread, against="first", diagnose=False)) == ["blocks.1.norm"]


def test_the_folder_stays_under_its_limit_and_a_new_trace_replaces_the_old(pair):
    found = traced(pair[0], "first", train, max_bytes=70_000)

    assert 0 < sum(file.stat().st_size for file in Path("first").iterdir()) <= 70_000
    assert "kept only digests" in str(found) and traced(pair[0], "second", train, against="first")


def test_the_model_is_left_as_it_was_and_can_be_copied_inside(pair):
    model = pair[0]
    before = [dict(vars(module)) for module in model.modules()]

    with trace(model, "first") as state:
        forward(copy.deepcopy(model))
        pickle.dumps(model)

    assert "Traced 0 calls" in str(state) and [vars(module) for module in model.modules()] == before


def cut_short(path):
    path.write_bytes(path.read_bytes()[:-40])


def zero_the_end(path):
    path.write_bytes(path.read_bytes()[:-9000] + bytes(9000))


DAMAGE = {
    "is damaged": lambda: cut_short(Path("first/trace.jsonl")),
    "in first is damaged": lambda: Path("first/00000.safetensors").unlink(),
    "00000.safetensors is damaged": lambda: zero_the_end(Path("first/00000.safetensors")),
    "has not ended": lambda: Path("first/trace.jsonl").write_text(f'{{"format": {TRACE_FORMAT}}}\n'),
    "from a later zeroulp": lambda: Path("first/trace.jsonl").write_text('{"format": 99}\n'),
}


@pytest.mark.parametrize("message", DAMAGE)
def test_a_damaged_trace_is_refused(pair, message):
    DAMAGE[message]()

    with pytest.raises(UsageError, match=message.removeprefix("in ")):
        traced(pair[0], "second", decode, against="first")


def test_wrong_arguments_are_named(pair):
    model = pair[0]
    traced(model, "compared", against="first")
    Path("report.html").write_text("mine")
    wrong = {
        "is no torch.nn.Module": (forward, "x", {}),
        "names the trace's own folder": (model, "first", {"against": "./first"}),
        "was made with against=": (model, "x", {"against": "compared"}),
        "need against=": (model, "x", {"offset": 1}),
        "is not a whole number": (model, "x", {"against": "first", "offset": 1.5}),
        "is no map of names": (model, "x", {"against": "first", "names": ["a"]}),
        "max_bytes=0": (model, "x", {"max_bytes": 0}),
        "holds report.html, and is no trace": (model, ".", {}),
    }
    for message, (given, folder, options) in wrong.items():
        with pytest.raises(UsageError, match=message):
            traced(given, folder, **options)
    with trace(model, "outer") as outer:
        with pytest.raises(UsageError, match="being traced already"):
            traced(model, "inner")
        with pytest.raises(UsageError, match="Another trace is using"):
            traced(pair[1], "outer")
    with pytest.raises(UsageError, match="Only a trace with against="):
        bool(outer)


def test_the_first_format_still_opens(zeroulp):
    stored, model = ROOT / "tests/tracing/formats/1", torch.nn.Sequential(torch.nn.ReLU())

    assert traced(model, "now", lambda model: model(torch.arange(-2.0, 2)), against=stored / "plain")
    assert "of the class Tanh" in zeroulp("gate", stored / "compared", status=1).out
