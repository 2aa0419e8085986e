import pytest
import torch.nn.functional as F

import zeroulp
from tests.support import ROOT, line, python, rows_of, write

SWEEP = ROOT / "examples/sweep.yaml"


@pytest.mark.slow
def test_a_script_with_no_main_guard_runs_a_file_in_workers(tmp_path):
    out = python(f"""
        import os, psutil, zeroulp
        before = dict(os.environ)
        run = zeroulp.run({str(SWEEP)!r}, candidate="examples/my_kernels.py", out={str(tmp_path)!r}, workers=1)
        assert dict(os.environ) == before and not psutil.Process().children()
        print(run, run.to_pandas().status.value_counts().to_dict(), run.results[-1].causes)
    """)

    assert "12 strict_pass, 12 mismatch" in out and "'mismatch': 12" in out and "('semantics'," in out
    assert len(rows_of(tmp_path)) == 24


def test_a_lambda_runs_in_this_process_and_gets_its_reports(tmp_path):
    run = zeroulp.run(case=[line(2), line(3)], candidate=lambda x, t: F.cross_entropy(x, t) * len(x) / 2, out=tmp_path)

    assert [result.status for result in run.results] == ["strict_pass", "mismatch"]
    assert (run.folder / "report.html").exists() and "1 mismatch" in repr(run)


def test_a_functions_run_cannot_be_continued_by_another(tmp_path):
    zeroulp.run(case=line(), candidate=lambda x, t: F.cross_entropy(x, t), out=tmp_path)

    with pytest.raises(zeroulp.UsageError, match="Start a new one"):
        zeroulp.run(candidate=lambda x, t: x.sum(), out=tmp_path, resume=True)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"mode": "quick"}, "Use fast, compatible or both"),
        ({"workers": 0}, "from 1 up"),
        ({"reference": F.softmax}, "needs a function as the candidate"),
        ({"candidate": {"sofmax": F.softmax}}, "Did you mean softmax"),
        ({"candidate": lambda x: x, "case": [line(), 'softmax(Tensor([2],"float32"))']}, "Say which"),
    ],
)
def test_a_wrong_option_is_named(tmp_path, options, message):
    with pytest.raises(zeroulp.UsageError, match=message):
        zeroulp.run(**{"case": line(), "out": tmp_path / "run"} | options)


def test_an_error_in_the_runs_own_process_is_raised_here(tmp_path):
    with pytest.raises(zeroulp.UsageError, match=r'sweep\.yaml:1.*"dtyp" is not a key'):
        zeroulp.run(write(tmp_path / "sweep.yaml", "matrix: {dtyp: float32}"), out=tmp_path / "run")
