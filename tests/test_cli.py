import json
from pathlib import Path

import pytest

from tests.runner.candidates import candidate
from tests.support import ROOT, line, needs_avx2, python, rows_of, statuses_of, write

FLAG = "FLAGS_use_accuracy_compatible_kernel"
COLUMNS = "case_id api config mode status cause causes evidence max_ulp max_abs_diff mismatched bit_identical closer"


@needs_avx2
def test_a_run_writes_its_folder_and_closes_with_the_gain_and_the_causes(zeroulp):
    cases = write("cases.txt", f"{line(37, 133)}\n{line()[:-1]}\npaddle.abs(Tensor([2],'float32'))\n")

    out = zeroulp("run", cases).out

    assert statuses_of("reports/latest") == ["mismatch", "strict_pass", *["invalid_config"] * 2, *["skipped"] * 2]
    residual = rows_of("reports/latest")[0]
    assert list(residual)[:14] == [*COLUMNS.split(), "message"]
    assert "Gain with the flag on: +1" in out and f"Cause: {residual['cause']}" in out and "cases.txt:2: " in out
    assert "the host CPU, no GPU" in out
    assert {"results.jsonl", "run.json", "summary.csv", "report.html"} <= {
        p.name for p in Path("reports/latest").iterdir()
    }
    assert json.loads(Path("reports/latest/run.json").read_text())["format"] == 3


@pytest.mark.parametrize(
    ("flag", "options", "modes"),
    [("1", [], ["compatible"]), ("False", [], ["fast"]), ("0", ["--mode", "both"], ["fast", "compatible"])],
)
def test_paddles_flag_picks_the_mode_unless_one_is_given(zeroulp, monkeypatch, flag, options, modes):
    monkeypatch.setenv(FLAG, flag)

    zeroulp("run", "--case", line(), "--no-diagnose", "--out", "run", *options)

    assert [row["mode"] for row in rows_of("run")] == modes


def test_a_tolerance_is_never_counted_as_strict(zeroulp):
    zeroulp("run", "--case", line(), "--candidate", candidate("loss = loss * 1.001"), "--rtol", 0.01, "--out", "run")

    assert statuses_of("run") == ["within_tolerance"]
    zeroulp("gate", "run", "--min-strict-pass", 1, status=1)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "absent.yaml"], "absent.yaml does not exist"),
        (["run", "--mode", "quick"], "'fast', 'compatible', 'both'"),
        (["run", "--atol", "nan"], "--atol nan is out of range"),
        (["run", "--timeout", "0"], "--timeout 0.0 is out of range"),
        (["run", "--retest", "mismach", "--out", "x"], "Did you mean mismatch?"),
        (["run", "--resume", "--out", "x"], "holds no run to resume"),
        (["run", "--case", line(), "--out", "file/x"], "Cannot use file/x"),
        (["gate", "."], "is not a run's folder"),
        (["gate", ".", "--update"], "--update needs --baseline"),
        (["doctor", "--compile", "hopper"], "Use one such as sm_90"),
        (["bench", "--shape", "big"], "Use one such as 4096x1000"),
    ],
)
def test_bad_usage_exits_with_2_and_names_the_cause(zeroulp, arguments, message):
    write("file", "")

    assert message in zeroulp(*arguments, status=2).err


def test_the_printed_cases_read_back_as_the_same_cases(zeroulp):
    printed = zeroulp("cases", "--ids").out

    assert len(printed.splitlines()) >= 1000
    assert zeroulp("cases", write("all.txt", zeroulp("cases").out), "--ids").out == printed


@pytest.mark.parametrize("arguments", [["--help"], ["run", "--help"], ["cases"], ["cases", str(ROOT / "cases")]])
def test_help_and_cases_do_not_import_torch(arguments):
    code = f"""
        import sys
        from harness.cli import main
        sys.modules["torch"], sys.argv[1:] = None, {arguments}
        main()
    """

    assert python(code)


def test_bench_times_every_numerics_beside_pytorch(zeroulp):
    zeroulp("bench", "--device", "cpu", "--shape", "64x100", "--repeats", 1, "--out", "bench/results.csv")

    rows = rows_of("bench")
    sides = ["torch", "fast", "torch-cpu", "torch-cuda"]
    assert [row["side"] for row in rows] == sides * 6 + sides[:-1] * 2  # torch-cuda has no norms
    assert float(rows[0]["times_eager"]) == 1 and all(float(row["gigabytes_per_second"]) > 0 for row in rows)


def test_doctor_runs_a_kernel_and_lists_registers(zeroulp, monkeypatch):
    pytest.importorskip("cupy")
    from harness.cli import doctor

    monkeypatch.setattr(doctor, "all_modules", lambda every=doctor.all_modules: list(every())[-1:])

    out = zeroulp("doctor", "--compile", "sm_90").out

    assert "a test kernel ran" in out and "Registers" in out and "compile for sm_90; 0 spill" in out
