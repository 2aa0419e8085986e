"""Each operation's forward and backward formulas in NumPy, with a switch on every term, as kernels that round once.

A formula gets `on`, which gives 0 for the term that is dropped and 1 for the others. A dropped factor becomes 1.
"""

import numpy as np
import torch

from harness.ops.dtypes import convert, widen
from harness.sides.tensors import from_tensor, to_tensor


def total(rows):
    return rows.sum(-1, keepdims=True)


def mean(rows):
    return total(rows) / rows.shape[-1]


def log_probabilities(x):
    shifted = x - x.max(-1, keepdims=True)
    return shifted - np.log(total(np.exp(shifted)))


def softmax(on, x, dim):
    terms = np.exp(x - x.max(-1, keepdims=True))
    p = terms / total(terms)
    return terms / total(terms) ** on("1 / sum"), lambda g: [
        p ** on("p") * (on("g") * g - on("sum(g p)") * total(g * p))
    ]


def log_softmax(on, x, dim):
    top = x.max(-1, keepdims=True)
    log_sum = np.log(total(np.exp(x - top)))
    y = on("x") * x - on("max") * top - on("log(sum)") * log_sum
    return y, lambda g: [on("g") * g - on("p sum(g)") * np.exp(x - top - log_sum) * total(g)]


def _shares(on, target, classes, weight, smoothing, where):
    """What multiplies each -log p, and the mean's denominator."""
    hit, kept = target[:, None] == np.arange(classes), target != -100
    shares = on(f"{where} label") * hit * (1 - smoothing * on(f"{where} 1 - smoothing") if smoothing else 1)
    if smoothing:
        shares = shares + on(f"{where} uniform") * weight.dtype.type(smoothing) / classes
    return shares * weight ** on(f"{where} weight") * kept[:, None] / (hit * weight).sum() ** on(f"{where} 1 / count")


def cross_entropy(on, x, target, weight, label_smoothing):
    log_p, smoothing = log_probabilities(x), x.dtype.type(label_smoothing)
    forward, backward = (_shares(on, target, x.shape[1], weight, smoothing, where) for where in ("loss", "gradient"))
    loss = -(forward * (on("x") * x - on("logsumexp") * (x - log_p))).sum()
    return loss, lambda g: [g ** on("g") * (on("p") * np.exp(log_p) * total(backward) - backward)]


def nll_loss(on, x, target, weight):
    forward, backward = (_shares(on, target, x.shape[1], weight, 0, where) for where in ("loss", "gradient"))
    return -(forward * x).sum(), lambda g: [-(g ** on("g")) * backward]


def _sum(on, x, forward_share, backward_share):
    half = x.shape[1] // 2
    summed = on("first half") * x[:, :half].sum(-1) + on("second half") * x[:, half:].sum(-1)
    return summed * forward_share, lambda g: [np.broadcast_to(g[:, None] ** on("g") * backward_share, x.shape)]


def sum_(on, x, dim):
    return _sum(on, x, 1, 1)


def mean_(on, x, dim):
    share = 1 / x.dtype.type(x.shape[1])
    return _sum(on, x, share ** on("1 / n"), share ** on("gradient's 1 / n"))


def logsumexp(on, x, dim):
    top = x.max(-1, keepdims=True)
    terms = np.exp(x - top)
    y = on("max") * top + on("log(sum)") * np.log(total(terms))
    return y[:, 0], lambda g: [g[:, None] ** on("g") * terms ** on("exp") / total(terms) ** on("1 / sum")]


def _norm(on, x, weight, bias, eps):
    centred = bias is not None
    deviations = x - mean(x) if centred else x
    variance = mean(deviations**2)
    r = 1 / np.sqrt(variance + eps)
    z = deviations * r
    y = (x - on("mean") * mean(x) if centred else x) / np.sqrt(on("variance") * variance + on("eps") * eps)
    y = y * weight ** on("weight") + (on("bias") * bias if centred else 0)

    def backward(g):
        h = g * weight ** on("gradient's weight")
        dx = on("h") * h - on("z mean(h z)") * z * mean(h * z) - (on("mean(h)") * mean(h) if centred else 0)
        by_column = [(g ** on("weight gradient's g") * z ** on("weight gradient's z")).sum(0)]
        if centred:
            by_column.append(g[0] * on("bias gradient's first row") + g[1:].sum(0))
        return [dx * r ** on("r"), *by_column]

    return y, backward


def layer_norm(on, x, shape, weight, bias, eps):
    return _norm(on, x, weight, bias, eps)


def rms_norm(on, x, shape, weight, eps):
    return _norm(on, x, weight, None, eps)


FORMULAS = {
    each.__name__.rstrip("_"): each
    for each in (softmax, log_softmax, cross_entropy, nll_loss, sum_, mean_, logsumexp, layer_norm, rms_norm)
}


class RoundsOnce:
    """Computes in a wider type than its input's. After a call, `terms` names all that it could drop."""

    def __init__(self, op, options, dropped=None):
        self.formula, self.options, self.dropped, self.terms = FORMULAS[op], options, dropped, {}

    def on(self, term):
        self.terms[term] = None
        return int(term != self.dropped)

    def __call__(self, *arguments, **given):
        values = [*arguments, *(given[name] for name in self.options)]
        dtype = str(arguments[0].dtype).removeprefix("torch.")

        def wide(value):
            if not isinstance(value, torch.Tensor):
                return value
            array = from_tensor(value)
            work = np.longdouble if dtype == "float64" else np.float64
            return widen(array).astype(work) if value.is_floating_point() else array

        def rounded(array):
            return to_tensor(convert(np.array(array, np.float64, order="C"), dtype))

        kernel = self

        class Kernel(torch.autograd.Function):
            @staticmethod
            def forward(ctx, *_):
                result, ctx.gradients = kernel.formula(kernel.on, *map(wide, values))
                return rounded(result)

            @staticmethod
            def backward(ctx, upstream):
                return tuple(map(rounded, ctx.gradients(wide(upstream))))

        return Kernel.apply(*(value for value in values if getattr(value, "requires_grad", False)))
