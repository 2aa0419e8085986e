import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from harness.cases.inputs import inputs_of
from tests.runner.candidates import candidate
from tests.support import case, line, needs_avx2, rows_of

FAULTS = Path(__file__).with_name("faults")

pytestmark = [needs_avx2, pytest.mark.slow]


def explained(zeroulp, config, *options, dump=()):
    zeroulp("run", "--case", config, "--out", "run", *options)
    return zeroulp("explain", "run", rows_of("run")[0]["case_id"][:6], *dump).out


def reproducer():
    (script,) = Path("run").glob("reproduce_*.py")
    return subprocess.run([sys.executable, script], capture_output=True, text=True, timeout=200)


def test_a_case_shrinks_to_the_fewest_elements_and_options_that_show_its_cause(zeroulp):
    module = candidate("if options['label_smoothing']: loss = loss * 1.5")

    out = explained(zeroulp, line(37, 10, "ignore_index=3, label_smoothing=0.1"), "--candidate", module)

    assert f"""same cause\n  {line(1, 2, 'reduction="none", label_smoothing=0.1, ')}""" in out
    assert "Experiments\n  1. Run again" in out and "Worst elements" in out and "(0x" in out


def test_the_reproducer_needs_no_zeroulp_and_fails_until_the_fault_is_fixed(zeroulp):
    explained(zeroulp, line(9, 5), "--candidate", candidate("loss = loss * 2"))

    broken = reproducer()
    candidate()

    assert "harness" not in next(Path("run").glob("reproduce_*.py")).read_text()
    assert (broken.returncode, reproducer().returncode) == (1, 0) and "elements differ" in broken.stdout


@pytest.mark.parametrize(
    "keys",
    [
        {"shape": [3, 9, 4, 5], "axis": 2, "label": "soft", "weight": True, "dtype": "bfloat16"},
        {"api": "c_softmax_with_cross_entropy", "shape": [9, 133], "nranks": 3},
    ],
    ids=str,
)
def test_a_residual_of_our_own_kernels_is_reproduced(zeroulp, keys):
    explained(zeroulp, case(**keys).config, "--mode", "fast")

    done = reproducer()

    assert done.returncode == 1 and "elements differ" in done.stdout, done.stderr


def test_a_crash_gets_a_reproducer_and_is_not_run_again(zeroulp):
    assert "Reproduce: python" in explained(zeroulp, line(), "--candidate", candidate("os.abort()"))


def test_the_dump_holds_the_inputs_and_both_sides(zeroulp):
    explained(zeroulp, line(), "--candidate", candidate("loss = loss * 2"), dump=["--dump", "case.npz"])

    with np.load("case.npz") as dump:
        assert np.array_equal(dump["x"], inputs_of(case(shape=[4, 3])).x)
        assert np.array_equal(dump["candidate_grad"], 2 * dump["reference_grad"]) and dump["reference_grad"].any()


def test_an_unknown_id_is_bad_usage(zeroulp):
    zeroulp("run", "--case", line(), "--candidate", candidate(), "--out", "run")

    assert 'has no case "zz"' in zeroulp("explain", "run", "zz", status=2).err


def test_an_order_residual_in_the_batch_draws_both_trees(zeroulp):
    module, seeds = FAULTS / "reduction_order__three_accumulators.py", range(6)
    zeroulp("run", *(f"--case={line(20)}  # seed={seed}" for seed in seeds), "--candidate", module, "--out", "run")

    out = zeroulp("explain", "run", next(row["case_id"] for row in rows_of("run") if row["cause"])).out

    assert "Candidate:\n  +\n  ├─" in out and "Reference:\n" in out and "not recovered" not in out


def explained_mean(zeroulp, mean, config):
    body = f"""
        losses = torch.nn.functional.cross_entropy(input, target, **options | {{"reduction": "none"}})
        if options["reduction"] == "mean": loss = {mean}
    """
    return explained(zeroulp, config, "--candidate", candidate(body))


def test_a_shrunk_case_names_the_same_meaning(zeroulp):
    out = explained_mean(zeroulp, "losses.sum() / (target >= 0).sum()", line(40, 17, 'weight=Tensor([17],"float32")'))

    assert out.count("the number of kept rows") == 2 and "ignored ones included" not in out
