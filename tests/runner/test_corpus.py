"""Many lines of unsupported operations are counted by name, and are no cases."""

from pathlib import Path

import pytest

from harness.cases.collect import MOST_UNSUPPORTED_ROWS
from harness.store.folder import RunFolder
from tests.runner.candidates import candidate
from tests.support import line, rows_of, statuses_of, write

MANY = MOST_UNSUPPORTED_ROWS + 1
ODD = 'paddle.odd(<not Python> "\u2028\x0b\u00e9")'
OTHERS = [ODD, *(f'paddle.{"abs" if n % 4 else "matmul"}(Tensor([{n}],"float32"), )' for n in range(MANY - 1))]


def corpus(others=OTHERS, supported=(1, 2)):
    return write("corpus.txt", "\n".join([*others, *map(line, supported), others[0]]))


def run(zeroulp, *arguments, **expected):
    return zeroulp("run", *arguments, "--candidate", candidate(), "--out", "run", "--workers", 1, **expected)


def test_up_to_the_limit_each_unsupported_line_is_a_skipped_row(zeroulp):
    run(zeroulp, corpus(OTHERS[:-1]))

    assert statuses_of("run") == ["skipped"] * MOST_UNSUPPORTED_ROWS + ["strict_pass"] * 2
    assert '"paddle.odd" is not a supported operation' in rows_of("run")[0]["message"]


def test_past_the_limit_they_are_counted_by_name_and_kept_whole(zeroulp):
    out = run(zeroulp, corpus()).out

    stored = RunFolder(Path("run")).read()
    assert "2 cases, and 1,001 lines of 3 unsupported operations (1 duplicate counted once)" in out
    assert list(stored.info.unsupported.items()) == [("paddle.abs", 750), ("paddle.matmul", 250), ("paddle.odd", 1)]
    assert stored.complete and statuses_of("run") == ["strict_pass"] * 2
    assert "1,001 cases skipped" in zeroulp("gate", "run").out


def test_report_rebuilds_the_files_that_paddleapitest_reads(zeroulp):
    run(zeroulp, corpus())
    skipped, checkpoint = Path("run/api_config_skip.txt"), Path("run/checkpoint.txt")
    skipped.unlink()
    checkpoint.unlink()

    zeroulp("report", "run")

    assert skipped.read_text("utf-8").split("\n") == [*OTHERS, ""]
    assert set(checkpoint.read_text("utf-8").split("\n")) == {*OTHERS, line(1), line(2), ""}
    assert {path for path in Path("run").glob("*.*") if b"Tensor([997]" in path.read_bytes()} == {skipped, checkpoint}


def test_damaged_lines_stop_a_report_and_cost_no_file(zeroulp):
    run(zeroulp, corpus())
    stored, before = Path("run/unsupported.txt.gz"), Path("run/api_config_skip.txt").read_bytes()
    stored.write_bytes(stored.read_bytes()[:-100])

    assert "Cannot read the run's unsupported lines" in zeroulp("report", "run", status=2).err
    assert Path("run/api_config_skip.txt").read_bytes() == before


def test_cases_still_prints_every_line(zeroulp):
    assert len(zeroulp("cases", corpus()).out.split("\n")) == MANY + 2 + 1


def test_a_resumed_corpus_keeps_its_lines_and_notices_a_changed_one(zeroulp):
    run(zeroulp, corpus())
    Path("run/results.jsonl").unlink()

    run(zeroulp, corpus(), "--resume")
    refusal = run(zeroulp, corpus([*OTHERS, "paddle.new()"]), "--resume", status=2).err

    assert statuses_of("run") == ["strict_pass"] * 2 and "(1 case came or went)" in refusal
    assert list(RunFolder(Path("run")).unsupported_lines()) == OTHERS


def test_a_run_that_has_them_as_rows_resumes_as_it_is(zeroulp):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("harness.runner.opening.MOST_UNSUPPORTED_ROWS", None)  # as the first release wrote it
        run(zeroulp, corpus())

    run(zeroulp, corpus(), "--resume")

    assert len(rows_of("run")) == MANY + 2


def test_a_corpus_with_nothing_supported_fails_the_gate(zeroulp):
    run(zeroulp, corpus(supported=()))

    assert "no case was compared" in zeroulp("gate", "run", status=1).out
