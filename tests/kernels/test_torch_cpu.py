import pytest
from hypothesis import assume, given, settings

from harness.cases.collect import collect
from harness.cases.inputs import inputs_of
from harness.compare import compare
from harness.sides.recording import Recording, compare_with_digests
from tests.strategies import WITH_KERNELS, random_cases
from tests.support import REFERENCE, ROOT, case, kernels, needs_avx2


def comparison(one_case, device=None, numerics="torch-cpu"):
    inputs = inputs_of(one_case)
    return compare(kernels(numerics, device).run(one_case.call, inputs), REFERENCE.run(one_case.call, inputs))


@needs_avx2
@settings(max_examples=1200)
@given(random_cases(WITH_KERNELS, manners=True))
def test_random_calls_have_pytorchs_bits(device, one_case):
    assume(not one_case.call.instability(cuda=False))  # PyTorch's closed-source exp and log

    try:
        outcome = comparison(one_case, device)
    except RuntimeError as error:
        assume("grad_input must be contiguous" not in str(error))  # PyTorch's nll_loss refuses some valid strides
        raise

    assert outcome.identical_but_for_nans, f"{one_case.config}: {outcome}"


@needs_avx2
@pytest.mark.parametrize(
    "keys",
    [
        {"shape": [70_000, 3], "weight": True},  # several levels of nll_loss's cascade
        {"shape": [3000, 50], "label": "soft", "dtype": "float64"},  # and of torch.sum's
        {"shape": [2, 262_144], "label_smoothing": 0.1, "dtype": "bfloat16"},
        {"shape": [2, 600, 70], "axis": 1, "label": "soft", "reduction": "none"},
        {"api": "kl_div", "shape": [9, 4099], "reduction": "batchmean", "dtype": "bfloat16", "gradients": "all"},
        {"api": "kl_div", "shape": [9000, 3], "reduction": "none", "dtype": "float64"},  # every row of the log's table
        {"api": "kl_div", "shape": [0, 3], "reduction": "batchmean"},
        {"api": "token_log_probs", "shape": [0, 3]},
        {"api": "entropy", "shape": [0, 3], "dtype": "float16"},
        {"shape": [0, 5]},
        {"shape": [3, 5, 0], "axis": 1, "reduction": "none"},
        {"shape": [3, 0], "label": "soft", "label_smoothing": 0.1},
        {"api": "softmax", "shape": []},
        {"api": "log_softmax", "shape": [0, 3]},
        {"api": "softmax", "shape": [3, 5], "dtype": "int64", "out_dtype": "float32"},
    ],
    ids=str,
)
def test_long_and_empty_shapes_have_pytorchs_bits(device, keys):
    outcome = comparison(case(**keys), device)

    assert outcome.identical_but_for_nans, outcome


@pytest.mark.parametrize("numerics", ["fast", "torch-cuda"])
def test_the_other_numerics_do_not_pass_by_accident(numerics):
    assert comparison(case(shape=[37, 133]), numerics=numerics).status == "mismatch"


@pytest.mark.slow
def test_the_default_sweep_has_the_recorded_bits_on_any_processor(device):
    recording, backend = Recording.read(ROOT / "configs/default.avx2.jsonl"), kernels("torch-cpu", device)
    stable = [each for each in collect([], products=False).cases if not each.call.instability(cuda=False)]
    stable = stable[::3] if device.name == "host" else stable  # `make gate` runs them all on the host

    def matches(each):
        inputs = inputs_of(each)
        return compare_with_digests(backend.run(each.call, inputs), recording.entry(each.id, inputs)["outputs"])

    assert len(stable) >= 1000
    assert [each.config for each in stable if not matches(each).identical_but_for_nans] == []
