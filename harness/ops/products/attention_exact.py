"""The exact attention and its gradients, for one head and a tile of its queries at a time.

PyTorch's fused kernels keep the scores in the accumulator's type, so their rounding counts as slack.
"""

from typing import TYPE_CHECKING, Any

import numpy as np

from harness.ops.call import GRADIENT
from harness.ops.dtypes import Array
from harness.ops.inputs import Inputs
from harness.ops.meaning import Meaning
from harness.ops.products.base import in_type, product, tiles
from harness.ops.softmax.exact import softmax_of
from harness.ops.values import Value, root_of_squares, times, total

if TYPE_CHECKING:
    from harness.ops.products.attention import AttentionCall


def added_to_scores(call: "AttentionCall", inputs: Inputs, head: tuple[int, ...], tile: slice, work: type) -> Any:
    """The mask of some queries of one head, as numbers."""
    if call.is_causal:
        return np.where(np.arange(call.scores_shape[-1]) <= np.arange(tile.start, tile.stop)[:, None], 0, -np.inf)
    if "mask" not in inputs.tensors:
        return 0.0
    mask = np.broadcast_to(inputs.tensors["mask"], call.scores_shape)[head][tile]
    return np.where(mask, 0, -np.inf) if mask.dtype == bool else in_type(mask, work)


def key_head(call: "AttentionCall", head: tuple[int, ...]) -> tuple[int, ...]:
    return (*head[:-1], *(number // call.group for number in head[-1:]))


def _of_a_tile(call: "AttentionCall", q: Array, k: Array, v: Array, g: Array, added: Any) -> dict[str, Value]:
    scale = np.sqrt(1 / q.dtype.type(q.shape[1])) if call.arguments["scale"] is None else call.scale
    products = product(q * scale, k.T)
    scores = products.exact + added
    is_empty = (scores == -np.inf).all(1, keepdims=True)  # such a query attends to nothing, and gives 0
    softmax = softmax_of(np.where(is_empty, 0, scores), Meaning())
    p = np.where(is_empty, 0, softmax.p)
    slack = times(p, np.maximum(np.abs(scores), products.spread) - softmax.log_p)
    sizes = Value(p, slack=slack).scale(call.dtype)
    found = {"out": product(p, v, sizes)}
    if not call.gradients:
        return found
    dp = product(g, v.T)
    mean = (p * dp.exact).sum(1, keepdims=True)
    size_of_mean = total(g * found["out"].scale(call.dtype), 1).spread  # fused kernels take it from the stored result
    size_of_mean = np.maximum(size_of_mean, np.abs(mean))
    ds, ds_sizes = p * (dp.exact - mean), sizes * root_of_squares(dp.scale(call.dtype), size_of_mean)
    dq = product(ds, k * scale, ds_sizes)
    # The errors of the mean and of the normaliser move all of a query's terms together, so they do not average out.
    together = size_of_mean * (sizes @ k) * scale
    return found | {
        GRADIENT: dq._replace(spread=np.hypot(dq.spread, together)),
        "key_grad": product(ds.T, q * scale, ds_sizes.T),
        "value_grad": product(p.T, g, sizes.T),
        "mask_grad": Value(ds, ds_sizes),
    }


def _place_in_mask(shape: tuple[int, ...], head: tuple[int, ...], tile: slice) -> tuple[Any, ...]:
    own = head[len(head) - len(shape[:-2]) :]
    leading = (0 if size == 1 else place for place, size in zip(own, shape[:-2], strict=True))
    return *leading, slice(None) if shape[-2] == 1 else tile


def exact_attention(call: "AttentionCall", inputs: Inputs, work: type) -> dict[str, Value]:
    sums: dict[str, Array] = {name: np.zeros(call.spec(name).shape, work) for name in call.wanted}
    squares: dict[str, Array] = {name: np.zeros(call.spec(name).shape, work) for name in call.wanted}
    *heads, queries, keys = call.scores_shape
    for head in np.ndindex(*heads):
        shared = key_head(call, head)
        k, v = (in_type(inputs.tensors[role][shared], work) for role in ("key", "value"))
        for tile in tiles(queries, keys):
            q, g = (in_type(array[head][tile], work) for array in (inputs.x, inputs.upstream))
            found = _of_a_tile(call, q, k, v, g, added_to_scores(call, inputs, head, tile, work))
            for name in call.wanted:
                place: tuple[Any, ...] = shared if name in ("key_grad", "value_grad") else (*head, tile)
                if name == "mask_grad":
                    place = _place_in_mask(sums[name].shape, head, tile)
                repeated = tuple(axis for axis, size in enumerate(sums[name][place].shape) if size == 1)
                sums[name][place] += found[name].exact.sum(repeated, keepdims=True)
                squares[name][place] += np.square(found[name].spread).sum(repeated, keepdims=True)
    return {name: Value(sums[name], np.sqrt(squares[name])) for name in call.wanted}
