"""Heads, attentions and products as engineers write them, each with switches for one choice at a time."""

import torch
import torch.nn.functional as F


def through(x, dtype):
    """The value is rounded, and the gradient passes as it is."""
    return x + (x.to(dtype).to(x.dtype) - x).detach() if dtype else x


class ChunkedLinear(torch.autograd.Function):
    """Adds each chunk's share of a gradient to a buffer of its own type, and may drop small gradients."""

    @staticmethod
    def forward(ctx, x, w, tokens, classes, least):
        ctx.save_for_backward(x, w)
        ctx.options = tokens or len(x), classes or len(w), least
        return F.linear(x, w)

    @staticmethod
    def backward(ctx, g):
        (x, w), (tokens, classes, least) = ctx.saved_tensors, ctx.options
        g = g * (g.abs() >= least * g.abs().amax(1, keepdim=True))
        dx = sum(part @ rows for part, rows in zip(g.split(classes, 1), w.split(classes), strict=True))
        dw = sum(part.T @ rows for part, rows in zip(g.split(tokens), x.split(tokens), strict=True))
        return dx, dw, None, None, None


def chunked_head(tokens=0, classes=0, least=0):
    def head(x, w, target, reduction="mean"):
        return F.cross_entropy(ChunkedLinear.apply(x, w, tokens, classes, least), target, reduction=reduction)

    return head


def float_head(logits=None, shape=lambda z: z, loss=F.cross_entropy):
    """In float32, but for the type in which it stores its logits."""

    def head(x, w, target, reduction="mean"):
        z = through(F.linear(x.float(), w.float()), logits)
        return loss(shape(z), target, reduction=reduction).to(x.dtype)

    return head


def float_attention(query=None, scores=None, probabilities=None, tile=0, shape=lambda s: s):
    """In float32, but for the types in which it stores those. With a tile, its probabilities are not yet normalised."""

    def attention(q, k, v, scale=None):
        scaled = through(q.float() * (scale or q.shape[-1] ** -0.5), query)
        s = shape(through(scaled @ k.float().mT, scores))
        if not tile:
            return (through(s.softmax(-1), probabilities) @ v.float()).to(q.dtype)
        top, total, out = torch.tensor(-torch.inf), 0, 0
        for part, values in zip(s.split(tile, -1), v.float().split(tile, -2), strict=True):
            before, top = top, torch.maximum(top, part.detach().amax(-1, keepdim=True))
            e, shrink = (part - top).exp(), (before - top).exp()
            total, out = total * shrink + e.sum(-1, keepdim=True), out * shrink + through(e, probabilities) @ values
        return (out / total).to(q.dtype)

    return attention


def by_integers(a, b, size, bits):
    """a @ b in steps of `size` exact products, each cut `bits` below the largest, as a tensor core does."""
    total = torch.zeros(len(a), b.shape[1], dtype=torch.float64)
    for left, right in zip(a.double().split(size, 1), b.double().split(size), strict=True):
        terms = torch.cat([left[:, :, None] * right, total[:, None]], 1)
        exponents = left.abs().log2().floor()[:, :, None] + right.abs().log2().floor()
        largest = torch.maximum(exponents.amax(1), total.abs().log2().floor()).clamp(min=-130)
        unit = (largest - bits).exp2()
        exact = (terms / unit[:, None]).trunc().sum(1) * unit
        total = (exact.view(torch.int64) & -(1 << 29)).view(torch.float64)
    return total.float()


def linear_by(product):
    """All three of its products are `product`, whose result is float32."""

    class Linear(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x, w):
            ctx.save_for_backward(x, w)
            return product(x, w.T).to(x.dtype)

        @staticmethod
        def backward(ctx, g):
            x, w = ctx.saved_tensors
            return product(g, w).to(x.dtype), product(g.T, x).to(x.dtype)

    return lambda x, w: Linear.apply(x, w)


def in_order(a, b):
    return sum((a.float()[:, :, None] * b.float()).unbind(1))


def split_k(size, product=in_order):
    return lambda a, b: sum(map(product, a.split(size, 1), b.split(size)))
