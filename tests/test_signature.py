import numpy as np
import pytest

from harness.cases.inputs import inputs_of
from harness.cases.lines import read_line
from harness.errors import InvalidCall
from harness.ops.cutting import take
from harness.ops.signature import Signature
from tests.support import case

LINEAR = Signature.read("x: [*m, k], w: [n, k] -> [*m, n]", {"x": "input", "w": "weight"}, "")


def test_axes_of_equal_size_are_told_apart_by_name():
    axes = LINEAR.matched({"weight": (4, 4), "input": (4, 4, 4)})

    assert [axes.of(name) for name in ("input", "weight", "out")] == [(0, 1, 2), (3, 2), (0, 1, 3)]


@pytest.mark.parametrize(
    ("x", "weight", "words"),
    [((2, 3), (5, 4), r"its k must be \[3\]"), ((), (5, 4), "Use the axes"), ((3,), (3,), "n, k")],
)
def test_shapes_that_break_the_signature_are_named(x, weight, words):
    with pytest.raises(InvalidCall, match=words):
        LINEAR.matched({"input": x, "weight": weight})


@pytest.mark.parametrize(
    ("keys", "name", "axes"),
    [
        ({"axis": 1, "weight": True}, "weight", (1,)),
        ({"axis": 1}, "label", (0, 2)),
        ({"axis": 1, "label": "hard_keepdim"}, "label", (0, None, 2)),
        ({"axis": 1, "label": "soft", "gradients": "all"}, "label_grad", (0, 1, 2)),
        ({"axis": 0, "reduction": "none"}, "upstream", (1, 2)),
        ({}, "loss", ()),
        ({"api": "sum", "axis": [0, 2]}, "out", (1,)),
        ({"api": "sum", "axis": 1, "keepdim": True}, "out", (0, None, 2)),
        ({"api": "layer_norm", "normalized_shape": [3, 3], "bias": True}, "bias_grad", (1, 2)),
    ],
)
def test_each_tensors_axes_follow_from_the_signature_where_all_sizes_are_equal(keys, name, axes):
    assert case(shape=[3, 3, 3], **keys).call.axes_of(name) == axes


def test_a_flat_weight_is_cut_along_the_axes_that_it_stands_for():
    flat = read_line('layer_norm(Tensor([2, 3, 4],"float32"), [3, 4], Tensor([12],"float32"))')
    inputs = inputs_of(flat)

    call, cut = take(flat.call, inputs, 2, np.array([3]))

    assert call.arguments["normalized_shape"] == (3, 1) and cut.weight.ravel().tolist() == inputs.weight[3::4].tolist()
