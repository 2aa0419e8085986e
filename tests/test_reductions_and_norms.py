"""The two families as operations: their spellings, exact values and inputs."""

import mpmath
import numpy as np
import pytest

import zeroulp
from harness.backends.pinned_torch import torch
from harness.cases.collect import collect
from harness.cases.inputs import inputs_of
from harness.ops.cutting import take
from harness.ops.exact import exact
from harness.sides.functional import pytorch_side
from harness.sides.paddle_meaning import paddle_meaning
from harness.sides.real_paddle import RealPaddle
from tests.diagnose.distances import errors_in_epsilons
from tests.support import REFERENCE, case, cases, result_of, sides_of, write

X = 'Tensor([2, 3, 4],"float32")'
ROW = 'Tensor([4],"float32")'
FUSED = f"paddle.incubate.nn.functional.fused_rms_norm({X}, {ROW}, None, 1e-6, begin_norm_axis=2"


@pytest.fixture
def read(tmp_path):
    return lambda line: collect([write(tmp_path / "lines.txt", line)]).cases[0]


@pytest.mark.parametrize(
    "spellings",
    [
        [f"paddle.sum({X}, 1, None, True)", f"paddle.Tensor.sum({X}, 1, True)", f"torch.sum({X}, dim=1, keepdim=True)"],
        [f"paddle.mean({X}, list[0,2,])", f"torch.Tensor.mean({X}, (0, 2))"],
        [f'paddle.logsumexp({X}, axis=Tensor([2],"int64"))', f"torch.logsumexp({X}, [-2, -1])"],
        [f"paddle.nn.functional.layer_norm({X}, 4, {ROW})", f"torch.nn.functional.layer_norm({X}, [4], {ROW})"],
        [f"paddle.nn.functional.rms_norm({X}, [4], eps=None)", f"torch.nn.functional.rms_norm({X}, (4,))"],
    ],
    ids=lambda spellings: spellings[0].partition("(")[0],
)
def test_paddles_and_pytorchs_spellings_are_one_case(read, spellings):
    found = [read(line) for line in spellings]

    assert found[0].call and {each.id for each in found} == {found[0].id}


def test_a_sweep_takes_either_librarys_word_for_an_option():
    assert case("layer_norm", shape=[2, 3], eps=0.5).call.epsilon == 0.5
    assert case("rms_norm", shape=[2, 3], epsilon=0.5).call.epsilon == 0.5
    assert case("sum", shape=[2, 3], dim=[-1]).call.reduced_axes == (1,)


@pytest.mark.parametrize(
    ("line", "status", "reason"),
    [
        ('paddle.sum(Tensor([2],"int64"))', "skipped", "integer sum is exact"),
        (f'paddle.sum({X}, dtype="int32")', "skipped", "exact in any order"),
        (f"{FUSED}, quant_scale=0.1, quant_max_bound=127.0)", "skipped", "int8"),
        (f'paddle.sum({X}, Tensor([2147483649],"int64"))', "invalid_config", "2147483649 axes"),
        (f"paddle.nn.functional.layer_norm({X})", "invalid_config", "needs normalized_shape."),
        (f'paddle.nn.functional.layer_norm({X}, 4, Tensor([0],"float32"))', "invalid_config", "Use [4]"),
    ],
)
def test_a_line_that_cannot_be_compared_says_why(read, line, status, reason):
    rejection = read(line).rejection

    assert rejection.status == status and reason in rejection.message


def test_a_norm_may_use_the_usual_other_words_for_its_parameters():
    def mine(x, shape, gamma, beta, epsilon):
        return torch.nn.functional.layer_norm(x, shape, gamma, beta, epsilon)

    x = torch.arange(12.0).reshape(4, 3)

    assert zeroulp.compare(mine, "layer_norm", x, (3,), x[1], x[2], 0.5).status == "strict_pass"


def test_a_fused_norm_compares_its_residual_and_every_gradient(read):
    call = read(f"{FUSED}, bias={ROW}, residual={X})").call

    assert list(call.outputs) == ["out", "residual_out"]
    assert list(call.gradients) == ["grad", "weight_grad", "input_bias_grad", "residual_grad"]


def test_exact_values_are_within_rounding_of_pytorchs_float64():
    shape, affine = {"shape": [[3, 4, 5]], "dtype": "float64"}, {"weight": True, "normalized_shape": [[4, 5]]}
    chosen = [
        *(each for api in ("sum", "mean", "logsumexp") for each in cases(api, axis=[None, 1, [0, 2]], **shape)),
        *cases("layer_norm", bias=True, **affine, **shape),
        *cases("rms_norm", **affine, **shape),
        *cases("fused_rms_norm", norm_bias=True, bias=True, residual=True, **shape),
    ]
    for each in chosen:
        inputs = inputs_of(each)
        outputs, truth = REFERENCE.run(each.call, inputs), exact(each.call, inputs)

        assert max(errors_in_epsilons(outputs, truth).values()) < 4, each.config
        assert min(errors_in_epsilons({name: a * 1.001 for name, a in outputs.items()}, truth).values()) > 1e9


def test_the_exact_layer_norm_of_a_large_mean_agrees_with_mpmath():
    one_case = case("layer_norm", shape=[1, 7], dtype="float64", values="large_mean")
    inputs = inputs_of(one_case)
    with mpmath.workdps(60):
        gaps = [mpmath.mpf(value) - mpmath.fsum(inputs.x[0].tolist()) / 7 for value in inputs.x[0].tolist()]
        expected = [float(gap / mpmath.sqrt(mpmath.fsum(gaps, squared=True) / 7 + 1e-5)) for gap in gaps]

    assert exact(one_case.call, inputs).values["out"][0].astype(float) == pytest.approx(expected, rel=1e-15)


def test_each_family_of_values_reaches_its_fault():
    def drawn(api, values, dtype="float32"):
        return inputs_of(case(api, shape=[6, 40], dtype=dtype, axis=1, values=values)).x

    x = drawn("mean", "large_mean")
    assert np.abs((x * x).mean(axis=1) - x.mean(axis=1) ** 2 - x.var(axis=1)).max() > 0.1
    assert not np.ptp(drawn("mean", "constant"), axis=1).any()
    assert not drawn("sum", "cancelling").astype(np.longdouble).sum(axis=1).any()
    assert drawn("mean", "overflowing", "float16").astype(float).min() * 2 > 65520
    assert np.isneginf(drawn("logsumexp", "masked_slices")).all(axis=1).tolist() == [True, False] * 3


def test_cutting_a_normalised_axis_cuts_flat_parameters_too(read):
    one_case = read(f'paddle.nn.functional.layer_norm({X}, [3, 4], Tensor([12],"float32"))')
    inputs = inputs_of(one_case)

    call, cut = take(one_case.call, inputs, 2, np.array([3, 0]))

    assert call.arguments["normalized_shape"] == (3, 2)
    assert cut.weight.tolist() == inputs.weight.reshape(3, 4)[:, [3, 0]].tolist()


@pytest.mark.slow
def test_paddle_runs_what_it_has_and_declines_the_rest_by_name():
    pytest.importorskip("paddle")
    sides = sides_of("paddle", diagnose=False)

    def outcome(api, **keys):
        result = result_of(sides, case(api, **{"shape": [3, 4], **keys}))
        return result.message if result.status == "skipped" else result.status

    ran = [outcome(api) for api in ("sum", "mean", "logsumexp")]
    ran.append(outcome("layer_norm", normalized_shape=[3, 4], weight=True, bias=True))
    assert set(ran) <= {"strict_pass", "mismatch"}
    assert "illegal instruction" in outcome("fused_rms_norm")
    assert "no float32 rms_norm" in outcome("rms_norm")
    assert "above 0.001" in outcome("layer_norm", epsilon=0.1)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("api", "keys"),
    [
        ("layer_norm", {"values": "tiny"}),
        ("layer_norm", {"weight": True, "gradients": "input", "epsilon": 0.0}),
        ("logsumexp", {"axis": 1, "values": "masked_slices", "usage": "no_grad"}),
    ],
    ids=["epsilon", "frozen_weight", "infinite_maximum"],
)
def test_paddle_has_the_meaning_that_is_named_for_it_and_not_pytorchs(api, keys):
    pytest.importorskip("paddle")
    one_case = case(api, shape=[4, 9], dtype="float64", **keys)
    call, inputs = one_case.call, inputs_of(one_case)
    paddles, pytorchs = exact(call, inputs, paddle_meaning(call, on_cpu=True)).values, exact(call, inputs).values

    def agree(outputs, values):
        return all(np.allclose(outputs[name], values[name], 1e-12, 1e-12, equal_nan=True) for name in values)

    for side in (RealPaddle("cpu", compatible=False), pytorch_side("cpu", "paddle")):
        assert agree(side.run(call, inputs), paddles)
        assert not agree(side.run(call, inputs), pytorchs)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("api", "keys", "words"),
    [
        ("layer_norm", {"dtype": "float64", "values": "tiny"}, "to float32"),
        ("layer_norm", {"weight": True, "gradients": "input"}, "leaves the weight out"),
        ("logsumexp", {"axis": 1, "values": "masked_slices"}, "subtracts an infinite maximum too, which gives NaN"),
    ],
)
def test_each_of_paddles_differences_is_named(api, keys, words):
    pytest.importorskip("paddle")

    result = result_of(sides_of("paddle"), case(api, shape=[4, 9], **keys))

    assert words in result.message


def test_another_fault_is_not_taken_for_paddles_meaning():
    def halves_the_gradient(x, shape, weight):
        y = torch.nn.functional.layer_norm(x, shape, weight)
        return y.detach() + (y - y.detach()) / 2

    x = torch.arange(12.0).reshape(4, 3) ** 2

    result = zeroulp.compare(halves_the_gradient, "layer_norm", x, (3,), x[1])

    assert result.status == "mismatch" and "Paddle" not in result.message
