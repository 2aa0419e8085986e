"""Random valid cases over every operation and option."""

from hypothesis import assume
from hypothesis import strategies as st

from harness.cases.case import FAMILIES
from harness.cases.sweep import keys_of
from harness.ops import OPERATIONS
from harness.ops.dtypes import FLOATS
from harness.ops.infer import family_of
from harness.ops.manner import GRADIENTS, LAYOUTS
from harness.ops.slices import SliceCall
from tests.support import cases

# Around the widths of registers and warps, where the orders change.
_CLASSES = st.integers(1, 40) | st.sampled_from([63, 64, 65, 127, 130, 257, 515, 1025, 2049])
WITH_KERNELS = tuple(op for op in OPERATIONS if not family_of(op).HAS_PRODUCTS)
SOFTMAX_FAMILY = tuple(op for op in OPERATIONS if issubclass(family_of(op), SliceCall) and OPERATIONS[op].modules)
_OPTIONS = {
    "dtype": FLOATS,
    "out_dtype": ("same", "same", *FLOATS),
    "label": ("hard", "hard_keepdim", "soft"),
    "label_dtype": ("int64", "int32"),
    "weight": (False, True),
    "ignore_index": (-100, -100, -1, 0, 2),
    "reduction": ("mean", "sum", "none"),
    "label_smoothing": (0.0, 0.0, 0.1, 1.0),
    "use_softmax": (True, True, True, False),
    "log_target": (False, True),
    "return_softmax": (False, True),
    "nranks": (1, 2, 3, 4, 8),
    "keepdim": (False, True),
    "bias": (False, True),
    "norm_bias": (False, True),
    "residual": (False, True),
    "weight_dtype": ("same", "same", "float32"),
    "epsilon": (1e-5, 1e-12, 0.1),
    "seed": range(100),
}
_MANNERS = {
    "label_dtype": ("int64", "int32", "uint8"),
    "layout": ("packed", *LAYOUTS),
    "usage": ("plain", "plain", "sum_backward", "no_grad"),
    "gradients": GRADIENTS,
}


def _axis_keys(draw, api, rank, long_axis):
    """The operation's own way to say what it reduces."""
    if "keepdim" in keys_of(api):
        return {"axis": draw(st.none() | st.just(long_axis) | st.lists(st.integers(0, rank - 1), unique=True))}
    return {key: long_axis for key in ("axis", "begin_norm_axis") if key in keys_of(api)}


@st.composite
def random_cases(draw, apis=SOFTMAX_FAMILY, families=FAMILIES, manners=False):
    api = draw(st.sampled_from(apis))
    options = _OPTIONS | _MANNERS if manners else _OPTIONS
    keys = {key: draw(st.sampled_from(values)) for key, values in options.items() if key in keys_of(api)}
    others = draw(st.lists(st.sampled_from([1, 2, 3, 5, 9, 17, 35]), min_size=api == "nll_loss", max_size=4))
    axis = 1 if api == "nll_loss" else len(others)
    if keys_of(api).keys() & {"axis", "begin_norm_axis", "normalized_shape"}:
        axis = draw(st.integers(0, len(others)))
    shape = [*others[:axis], draw(_CLASSES), *others[axis:]]
    keys |= {"normalized_shape": shape[axis:]} if "normalized_shape" in keys_of(api) else {}
    keys |= _axis_keys(draw, api, len(shape), axis)
    keys |= {"shape": shape, "values": draw(st.sampled_from([v for v in families if v in family_of(api).VALUES]))}
    found = cases(api, **{key: [value] for key, value in keys.items()})
    assume(found and found[0].call and found[0].call.input.size <= 60_000)
    return found[0]
