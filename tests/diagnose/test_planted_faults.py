"""A module's name starts with the cause of its one fault. Neither the name nor the text reaches the classifier."""

from itertools import islice
from pathlib import Path

import pytest

from harness.cases.collect import collect
from harness.cases.lines import read_line
from harness.findings import CAUSES
from tests.support import case, needs_avx2, result_of, sides_of

FOLDER = Path(__file__).with_name("faults")
FAULTS = sorted(path.stem for path in FOLDER.glob("*__*.py"))
# Most of the modules have only one of the functions.
CASES = [each._replace(required=False) for each in collect([FOLDER.with_suffix(".yaml")]).cases]
# These are not faults of a module's arithmetic.
ELSEWHERE = {"layout", "side_effect", "batch_dependence", "race", "memory", "reference_limit", "unexplained"}

pytestmark = needs_avx2


def failures(name):
    results = (result_of(sides_of(FOLDER / f"{name}.py"), each) for each in CASES)
    return [result for result in results if result.status not in ("strict_pass", "skipped")]


def test_the_set_covers_every_cause_that_a_module_can_have():
    assert len(FAULTS) >= 20
    assert {name.partition("__")[0] for name in FAULTS} == CAUSES.keys() - ELSEWHERE


def test_a_faithful_module_gets_no_cause():
    assert failures("faithful") == []


@pytest.mark.slow
@pytest.mark.parametrize("name", FAULTS)
def test_the_planted_cause_is_found_and_another_function_is_never_proven_to_be_rounding(name):
    cause = name.partition("__")[0]
    results = (result_of(sides_of(FOLDER / f"{name}.py"), each) for each in CASES[1::2] + CASES[::2])

    failing = list(islice((r for r in results if r.status not in ("strict_pass", "skipped")), 2))

    assert any(cause in result.causes.split("+") for result in failing)
    assert all(("semantics" in r.causes) == (cause == "semantics") for r in failing if r.evidence == "proven")


@pytest.mark.parametrize(
    ("name", "keys", "sentence"),
    [
        ("reduction_order__torch_sum_of_losses", {}, "Sum over the batch: the candidate adds in torch.sum's order"),
        ("semantics__mean_over_all_rows", {}, "divides by the number of all rows, ignored ones included"),
        (
            "formula__log_of_softmax",
            {"reduction": "none"},
            "computes log(softmax(x)); the reference computes (x - max) - log(sum)",
        ),
        ("precision__runs_in_double", {"dtype": "float32"}, "computes in float64; the reference computes in float32"),
        ("precision__half_log_probabilities", {}, "rounds the copy that the loss reads to float16"),
    ],
)
def test_the_sentence_says_what_each_side_does(name, keys, sentence):
    results = [result_of(sides_of(FOLDER / f"{name}.py"), case(shape=[50, 10], seed=s, **keys)) for s in range(4)]

    failing = [result for result in results if result.status == "mismatch"]
    assert failing and all(result.evidence == "proven" and sentence in result.message for result in failing)


def test_the_closer_side_is_measured():
    one_case = case(shape=[50, 10], reduction="none")
    wider, narrower = (
        result_of(sides_of(FOLDER / f"precision__{name}.py"), one_case)
        for name in ("runs_in_double", "half_log_probabilities")
    )

    assert (wider.closer, narrower.closer) == ("candidate", "reference")
    assert wider.candidate_error_ulp <= 0.5 < wider.reference_error_ulp


def test_a_large_case_is_replayed_whole():
    result = result_of(sides_of(FOLDER / "formula__log_of_softmax.py"), case(shape=[3000, 300], reduction="none"))

    assert (result.cause, result.evidence) == ("formula", "proven")


def test_two_totals_are_not_taken_as_proof_of_an_order():
    sides = sides_of(FOLDER / "precision__double_accumulator.py")
    results = [result_of(sides, case(shape=[100, 300], seed=seed)) for seed in range(8)]

    assert {result.cause for result in results} - {""} == {"precision"}


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_an_order_that_no_guess_fits_is_not_taken_for_precision_in_half(dtype):
    sides = sides_of(FOLDER / "reduction_order__rolled_batch.py")
    options = {"shape": [37, 10], "dtype": dtype, "weight": True}

    results = [result_of(sides, case("nll_loss", seed=seed, **options)) for seed in range(8)]

    assert {result.cause for result in results if result.message.startswith("loss")} == {"reduction_order"}
    assert {result.cause for result in results} <= {"", "reduction_order", "unexplained"}


def test_a_valid_call_that_pytorch_rejects_is_not_held_against_the_candidate():
    soft = 'Tensor([4, 3],"float32")'
    one_case = read_line(f"cross_entropy({soft}, {soft}, soft_label=True, ignore_index=0)")

    result = result_of(sides_of(FOLDER / "faithful.py"), one_case)

    assert (result.status, result.cause) == ("reference_error", "reference_limit")
