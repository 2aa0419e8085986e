import json
from pathlib import Path

import pytest

from tests.runner.candidates import candidate, lines
from tests.support import kernels, line, rows_of, statuses_of

RECORDING = Path("torch.jsonl")


@pytest.fixture(autouse=True)
def recorded(zeroulp):
    zeroulp("record", lines([4, 5, 6]), "--out", RECORDING)


def edit(number, change):
    entries = [json.loads(entry) for entry in RECORDING.read_text().splitlines()]
    change(entries[number])
    RECORDING.write_text("".join(json.dumps(entry) + "\n" for entry in entries))


def test_a_recording_passes_what_pytorch_would_and_fails_the_rest(zeroulp):
    module = candidate("if rows == 5: loss = loss * (1 + 2**-22)")

    finished = zeroulp("run", lines([4, 5, 7]), "--candidate", module, "--reference", RECORDING, "--out", "run")

    assert statuses_of("run") == ["strict_pass", "mismatch", "skipped"]
    assert "recorded in torch.jsonl" in finished.out


def test_the_recording_decides_and_not_the_pytorch_of_this_machine(zeroulp):
    edit(1, lambda entry: entry["outputs"]["loss"].update(values="0" * 24))

    zeroulp("run", "cases.txt", "--candidate", candidate(), "--reference", RECORDING, "--out", "run")

    assert statuses_of("run") == ["mismatch", "strict_pass", "strict_pass"]
    assert "loss: other values than the recorded ones" in rows_of("run")[0]["message"]


def test_a_gpus_recording_selects_torch_cuda(zeroulp, monkeypatch):
    """The same digests, which are the torch-cuda kernels' own, pass only when the header says that a GPU made them."""
    monkeypatch.setattr("harness.runner.record.pytorch_side", lambda *_: kernels("torch-cuda"))
    zeroulp("record", "--case", line(33, 1000), "--out", RECORDING, "--overwrite")
    run = ["run", "--case", line(33, 1000), "--reference", RECORDING, "--mode", "compatible", "--no-diagnose"]

    zeroulp(*run, "--out", "as_cpu")
    edit(0, lambda header: header["reference"].update(device="cuda", processor="a GPU", capacity=[132, 2048]))
    zeroulp(*run, "--out", "as_gpu")

    assert (statuses_of("as_cpu"), statuses_of("as_gpu")) == (["mismatch"], ["strict_pass"])


@pytest.mark.parametrize(
    ("damage", "options", "message"),
    [
        (lambda: edit(2, lambda entry: entry.update(inputs="0" * 24)), [], "was made from other inputs than case"),
        (lambda: None, ["--seed", 1], "was made from other inputs"),
        (lambda: None, ["--meaning", "paddle"], "recorded with --meaning torch"),
        (lambda: edit(0, lambda header: header.update(cases=4)), [], "holds 3 of its 4 cases"),
        (lambda: edit(0, lambda header: header.update(format=3)), [], "from a later zeroulp"),
        (lambda: edit(0, lambda header: header.update(reference={})), [], "is damaged"),
        (lambda: edit(1, lambda entry: entry.pop("outputs")), [], "is damaged"),
        (lambda: RECORDING.write_text("loss,grad"), [], "is not a recording"),
    ],
)
def test_a_recording_that_does_not_fit_is_refused(zeroulp, damage, options, message):
    damage()

    assert message in zeroulp("run", "cases.txt", "--reference", RECORDING, *options, status=2).err


def test_a_recording_is_not_overwritten_unasked(zeroulp):
    assert "already exists" in zeroulp("record", "cases.txt", "--out", RECORDING, status=2).err
