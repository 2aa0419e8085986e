"""What a user's kernels show on the host reaches a case's result, and so does the backing of a prediction."""

import json
from pathlib import Path

import numpy as np
import pytest

from harness.kernels.torch_cuda import TorchCuda
from harness.report.limits import broken_limits
from harness.sides import prediction
from harness.sides.user_module import UserModule, load_module
from tests.support import case, result_of, rows_of, sides_of, write
from zeroulp import compare

SUMS = Path(__file__).with_name("sums.cu")
MODULE = """
    import numpy as np
    import zeroulp.cuda

    ARRAYS = "numpy"
    KERNEL = zeroulp.cuda.kernel({source!r}, {name!r}, {options})

    def sum(x, dim, keepdim=False):
        out = np.zeros(64, np.float32)
        KERNEL(len(x), 64, (out, x, x.shape[1]))
        return out[: len(x)]
"""


def module(tmp_path, name, options=("--fmad=false",), source=SUMS):
    return write(tmp_path / "mine.py", MODULE.format(source=str(source), name=name, options=options))


def summed(candidate, shape):
    return result_of(sides_of(candidate, diagnose=False), case("sum", shape=shape, axis=1))


def test_a_race_is_no_pass_although_the_bits_are_right(tmp_path):
    result = summed(module(tmp_path, "no_barrier_that_the_first_order_needs"), [3, 1])

    assert (result.status, result.cause, result.evidence, result.max_ulp) == ("mismatch", "race", "proven", 0)
    assert broken_limits(result, max_error=1e9, as_accurate=None)


def test_the_same_case_passes_without_the_race(tmp_path):
    assert summed(module(tmp_path, "same_value_from_every_lane"), [3, 1]).aligned


def test_a_case_whose_bits_depend_on_contraction_is_unstable(tmp_path):
    result = summed(module(tmp_path, "multiply_add<kPlain>", options=()), [64, 64])

    assert (result.unstable, result.unstable_ulp > 0) == ("contraction", True)
    assert "__fmul_rn" in result.message
    assert not result._replace(status="strict_pass").aligned


def test_a_header_outside_the_modules_folder_is_part_of_its_version(tmp_path):
    header = write(tmp_path / "include/size.cuh", "constexpr int kSize = 1;")
    source = write(tmp_path / "project/k.cu", "#include <size.cuh>\n__global__ void k() {}")
    name = str(module(source.parent, "k", [f"-I{header.parent}"], source))
    before = UserModule(name, "cpu").fingerprint()

    header.write_text("constexpr int kSize = 2;")

    assert UserModule(name, "cpu").fingerprint() != before


@pytest.mark.parametrize(
    ("api", "keys", "backing"),
    [
        ("softmax", {"shape": [3, 4]}, "recorded"),
        ("softmax", {"shape": [3, 1000]}, "headers"),
        ("softmax", {"shape": [3, 1025]}, "restatement"),
        ("softmax", {"shape": [3, 5], "axis": 0}, "restatement"),
        ("sum", {"shape": [3, 5]}, "headers"),
        ("cross_entropy", {"shape": [3, 5]}, "restatement"),
    ],
)
def test_each_result_says_what_the_prediction_rests_on(api, keys, backing):
    sides = sides_of(reference="torch-cuda", modes=("fast",), diagnose=False)

    result = result_of(sides, case(api, **keys), "fast")

    assert result.backing == backing and "is a prediction" in result.message


@pytest.mark.parametrize(
    ("api", "dtype", "gradients", "longest"),
    [
        ("softmax", "float32", "none", 256),
        ("softmax", "float64", "none", 4),
        ("log_softmax", "float32", "none", 4),
        ("log_softmax", "float64", "none", 8),
        ("softmax", "float32", "input", 4),
        ("log_softmax", "float64", "input", 4),
    ],
)
def test_no_row_longer_than_a_recorded_one_is_called_recorded(api, dtype, gradients, longest):
    def backing_at(classes):
        return prediction.backing(case(api, shape=[3, classes], dtype=dtype, gradients=gradients).call, TorchCuda())

    assert (backing_at(longest), backing_at(longest + 1)) == ("recorded", "headers")


def test_the_prediction_says_where_atomics_leave_no_fixed_bits_and_declines_norms():
    sides = sides_of(reference="torch-cuda", modes=("fast",), diagnose=False)

    assert result_of(sides, case(shape=[3, 5, 4], axis=1), "fast").unstable == "atomics"
    assert result_of(sides, case("layer_norm", shape=[3, 5]), "fast").status == "skipped"


@pytest.mark.slow
def test_a_run_and_its_baseline_say_that_the_reference_is_a_prediction(zeroulp):
    sweep = write("sweep.yaml", "{api: softmax, matrix: {shape: [[3, 20]]}}")
    common = ("run", sweep, "--reference", "torch-cuda", "--workers", 1, "--no-diagnose")
    assert "cannot fail" in zeroulp(*common, "--out", "refused", status=2).err

    assert "predicted for NVIDIA H100" in zeroulp(*common, "--mode", "fast", "--out", "run").out
    zeroulp("gate", "run", "--baseline", "baseline.json", "--update", "--mode", "fast")

    ((environment, modes),) = json.loads(Path("baseline.json").read_text())["environments"].items()
    assert "predicted" in environment
    assert modes["fast"]["backing"] == {rows_of("run")[0]["case_id"]: "headers"}


def test_the_python_api_finds_a_race_too(tmp_path):
    racy = load_module(str(module(tmp_path, "no_barrier_that_the_first_order_needs")), "racy")

    result = compare(racy, "sum", np.ones((3, 64), np.float32), dim=1, reference="torch-cuda")

    assert (result.status, result.cause, result.backing) == ("mismatch", "race", "headers")


@pytest.mark.slow
def test_explain_names_the_fault_and_not_its_arithmetic(zeroulp, tmp_path):
    sweep = write("sweep.yaml", "{api: sum, matrix: {shape: [[3, 101]], axis: [1]}}")
    zeroulp("run", sweep, "--candidate", module(tmp_path, "reads_past_the_end"), "--workers", 1, "--out", "run")

    printed = zeroulp("explain", "run", rows_of("run")[0]["case_id"]).out

    assert "Run again. Cause: memory (proven" in printed and "Experiments" not in printed
