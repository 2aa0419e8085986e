"""Real kernels that are plainly wrong, and the limits and baselines that they must not pass."""

import json
import shutil
from pathlib import Path

import pytest
import torch
import torch.nn.functional as F

import zeroulp as api
from harness.report.limits import FAULTS
from tests.report.runs import PASS, measured, stored_run
from tests.support import ROOT, line, rows_of, write

BASELINE = Path("baseline.json")
LONG = 'log_softmax(Tensor([8, 32000],"bfloat16"))'


def logits(*shape, dtype=torch.float32):
    return (torch.randn(shape, generator=torch.Generator().manual_seed(0)) * 2).to(dtype)


def rounding_once(x, dim):
    return x.double().log_softmax(dim).to(x.dtype)


def without_its_sum(x, dim):
    return (x.float() - x.float().logsumexp(dim, True).detach()).to(x.dtype)


def declining(x, dim):
    raise api.Unsupported("not yet")


def run(out, function, case=LONG, op="log_softmax", **options):
    lines = [case, 'softmax(Tensor([2, 3],"float32"))']
    functions = {"softmax": lambda x, dim: x.softmax(dim), op: function}
    return api.run(case=lines, candidate=functions, out=out, overwrite=True, **{"diagnose": False} | options).folder


def test_a_backward_pass_that_is_the_identity_fails_every_check_at_vocabulary_size(zeroulp):
    limits = ["--max-error", 1, "--as-accurate", 1]
    zeroulp("gate", run("good", rounding_once), "--baseline", BASELINE, "--update", *limits)

    wrong = run("wrong", without_its_sum)

    for options in (["--baseline", BASELINE], ["--max-error", 24], ["--as-accurate", 4]):
        assert "grad: the error" in zeroulp("gate", wrong, *options, status=1).out


@pytest.mark.parametrize("cause", FAULTS)
def test_a_fault_meets_no_limit_however_small_its_error(zeroulp, cause):
    folder = stored_run("run", {1: measured(loss=0.4) | {"causes": f"formula+{cause}"}})

    assert f"No limit accepts the cause {cause}." in zeroulp("gate", folder, "--max-error", 1e9, status=1).out


@pytest.mark.parametrize("rows", [12, 3000], ids=["small", "diagnosed on some samples"])
def test_assert_matches_looks_for_another_function_behind_a_small_error(rows):
    def counting_every_row(x, target):
        return F.cross_entropy(x, target, reduction="sum") / len(x)

    target = torch.arange(rows) % 50
    target[0] = -100

    with pytest.raises(AssertionError, match="semantics"):
        api.assert_matches(counting_every_row, "cross_entropy", logits(rows, 50), target, max_error=1e9)


@pytest.mark.slow
def test_pytorchs_nan_excuses_no_error_and_is_no_fault_of_a_kernel_that_is_right():
    def right(x, target):
        log_p = x.double().log_softmax(1)
        return -(target * log_p.masked_fill(target == 0, 0)).sum(1).mean().float()

    x, target = logits(4, 9), torch.full((4, 9), 1 / 8)
    x[:, 0], target[:, 0] = -torch.inf, 0

    assert api.assert_matches(right, "cross_entropy", x, target, as_accurate=2).errors[0].reference == torch.inf
    with pytest.raises(AssertionError, match="the reference's is infinite, which allows 2"):
        api.assert_matches(lambda x, target: right(x, target) + 1000, "cross_entropy", x, target, as_accurate=2)


@pytest.mark.parametrize("limit", [{"max_error": 4}, {"as_accurate": 2}], ids=str)
def test_a_limit_holds_another_reference_too(limit):
    def zeros(x, dim):
        return x * 0

    def zeros_alone(x, dim):
        return (zeros if len(x) == 1 else rounding_once)(x, dim)

    def check(function, reference):
        return api.assert_matches(function, "log_softmax", logits(8, 133), dim=1, reference=reference, **limit)

    assert check(rounding_once, "rowwise") and not check(rounding_once, F.log_softmax)
    with pytest.raises(AssertionError, match="one sample at a time, the error is"):
        check(zeros_alone, "rowwise")
    with pytest.raises(AssertionError, match="the error is"):
        check(zeros, "rowwise")
    with pytest.raises(AssertionError, match="the reference's error is"):
        check(rounding_once, zeros)


def test_each_dtype_may_have_its_own_limit(zeroulp):
    results = {line(dtype="float32"): measured(loss=9), line(dtype="bfloat16"): measured(loss=1.5)}
    results[line(3, dtype="float16")] = measured(loss=1, weight_grad=9) | {
        "error_dtypes": (("weight_grad", "float32"),)
    }
    folder = stored_run("run", results)

    zeroulp("gate", folder, "--max-error", "halves=2", "--max-error", 16)
    assert "the limit is 1." in zeroulp("gate", folder, "--max-error", 16, "--max-error", "bf16=1", status=1).out
    assert "no limit was given for float32" in zeroulp("gate", folder, "--max-error", "halves=2", status=1).out
    assert "Did you mean bfloat16?" in zeroulp("gate", folder, "--max-error", "bflaot16=2", status=2).err
    assert "is not a limit" in zeroulp("gate", folder, "--max-error", "four", status=2).err


@pytest.mark.parametrize("before", [declining, lambda x, dim: 1 / 0], ids=["skipped", "raised"])
def test_a_case_that_gave_no_answer_may_not_start_giving_a_wrong_one(zeroulp, before):
    zeroulp("gate", run("before", before), "--baseline", BASELINE, "--update")

    zeroulp("gate", run("right", rounding_once), "--baseline", BASELINE)
    for wrong in (lambda x, dim: x * 0, without_its_sum, lambda x, dim: x.log_softmax(dim) * 1.1, lambda x, dim: x[0]):
        assert "now give a wrong answer" in zeroulp("gate", run("wrong", wrong), "--baseline", BASELINE, status=1).out


@pytest.mark.parametrize("shift", [3e-6, 1e-6])
def test_the_processor_excuses_nothing_unless_the_references_bits_moved(zeroulp, shift):
    case = 'paddle.logsumexp(Tensor([8, 1000],"float32"), axis=1)'
    zeroulp(
        "gate", run("before", lambda x, dim: x.logsumexp(dim), case, "logsumexp"), "--baseline", BASELINE, "--update"
    )

    shifted = run("after", lambda x, dim: x.logsumexp(dim) + shift, case, "logsumexp")

    assert "stopped passing" in zeroulp("gate", shifted, "--baseline", BASELINE, status=1).out


def test_a_kernel_with_the_same_bits_passes_where_the_processor_moved_the_reference(zeroulp):
    same = {"unstable": "processor", "bits": (("loss", "aa"),)}
    zeroulp(
        "gate", stored_run("before", {1: PASS | same | {"reference_bits": "aa"}}), "--baseline", BASELINE, "--update"
    )
    moved = measured(loss=90) | same | {"reference_bits": "bb"}

    zeroulp("gate", stored_run("intel", {1: moved}), "--baseline", BASELINE)
    zeroulp("gate", stored_run("edited", {1: moved | {"bits": (("loss", "cc"),)}}), "--baseline", BASELINE, status=1)


@pytest.mark.parametrize("mark", ["contraction", "atomics"])
def test_a_pass_by_luck_fails_the_plain_gate(zeroulp, mark):
    folder = stored_run("run", {1: PASS, 2: PASS | {"unstable": mark}})

    assert f"only by luck: {mark}" in zeroulp("gate", folder, status=1).out
    zeroulp("report", folder)
    assert 'failures="1"' in Path("run/junit.xml").read_text()


def rms_norm(upcast):
    def kernel(x, shape, weight, eps):
        wide = x.float() if upcast else x
        return weight * (wide * torch.rsqrt(wide.pow(2).mean(-1, keepdim=True) + eps)).to(x.dtype)

    return kernel


def test_changed_bits_fail_same_bits_and_show_in_diff(zeroulp):
    case = 'rms_norm(Tensor([9, 133],"bfloat16"), 133, Tensor([133],"bfloat16"))'
    before, again, after = (run(name, rms_norm(name != "after"), case, "rms_norm") for name in ("a", "b", "after"))
    zeroulp("gate", before, "--baseline", BASELINE, "--update")

    zeroulp("gate", again, "--baseline", BASELINE, "--same-bits")
    assert "Other bits in grad" in zeroulp("gate", after, "--baseline", BASELINE, "--same-bits", status=1).out
    assert "Nothing changed." in zeroulp("diff", before, again).out
    changes = zeroulp("diff", before, after).out
    assert "Nothing changed." not in changes and "the error was" in changes
    assert "needs --baseline" in zeroulp("gate", after, "--same-bits", status=2).err


ZEROS = 'paddle.sum(Tensor([4, 5],"float32"), axis=1)  # values=zeros usage=no_grad'
UNSEEN = {
    "the sign of a zero": ("sum", ZEROS, lambda x, dim: x.sum(dim), lambda x, dim: -x.sum(dim)),
    "a new strict pass": ("log_softmax", LONG, rounding_once, lambda x, dim: x.log_softmax(dim)),
}


@pytest.mark.parametrize("change", UNSEEN)
def test_same_bits_fails_a_change_that_is_no_regression(zeroulp, change):
    op, case, before, after = UNSEEN[change]
    zeroulp("gate", run("before", before, case, op), "--baseline", BASELINE, "--update")

    zeroulp("gate", run("after", after, case, op), "--baseline", BASELINE)
    zeroulp("gate", "after", "--baseline", BASELINE, "--same-bits", status=1)
    assert "Nothing changed." not in zeroulp("diff", "before", "after").out


def test_a_stored_run_of_format_2_opens_but_its_errors_meet_no_limit_and_it_has_no_bits(zeroulp):
    shutil.copytree(ROOT / "tests/formats/2", ".", dirs_exist_ok=True)

    assert "earlier release's unit" in zeroulp("report", "run").out and rows_of("run")[0]["errors_eps"]
    assert "Run it again" in zeroulp("gate", "run", "--mode", "fast", "--max-error", 1e9, status=1).out
    assert "does not hold" in zeroulp("gate", "run", "--baseline", BASELINE, "--same-bits", status=1).out


def test_errors_of_format_2_are_never_compared_with_new_ones_and_outlive_an_update(zeroulp):
    def in_the_old_unit():
        fields = json.loads(BASELINE.read_text()) | {"format": 2}
        for standing in (modes["compatible"] for modes in fields["environments"].values()):
            del standing["bits"]
            for entry in standing["accepted"].values():
                entry["errors"] = {name: error / 1000 for name, error in entry["errors"].items()}
        write(BASELINE, json.dumps(fields))

    def like_pytorch(x, dim):
        return x.flip(dim).log_softmax(dim).flip(dim) - 2**-4

    zeroulp("gate", run("before", like_pytorch), "--baseline", BASELINE, "--update")
    in_the_old_unit()
    zeroulp("gate", run("forward", rounding_once, forward_only=True), "--baseline", BASELINE, "--update")

    assert (
        "no errors for 1 accepted residual in this run's unit" in zeroulp("gate", "before", "--baseline", BASELINE).out
    )
    zeroulp("gate", run("better", rounding_once), "--baseline", BASELINE)
    assert "another unit" in zeroulp("gate", run("wrong", without_its_sum), "--baseline", BASELINE, status=1).out
