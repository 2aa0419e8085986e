"""Small models with faults that can be planted, and a short way to compare two runs."""

import copy
from itertools import count

import torch
import torch.nn.functional as F
from torch import nn

import zeroulp

IDS = torch.tensor([[3, 1, 4, 1, 5, 9, 2, 6]])
_folders = count()


class RMSNorm(nn.Module):
    def __init__(self, width, eps=1e-6):
        super().__init__()
        self.weight, self.eps = nn.Parameter(1 + torch.randn(width) / 4), eps

    def normalised(self, x):
        x = x.float()
        return x * torch.rsqrt(x.square().mean(-1, keepdim=True) + self.eps)

    def forward(self, x):
        return self.weight * self.normalised(x).to(x.dtype)


class WideNorm(RMSNorm):
    def forward(self, x):
        return (self.weight * self.normalised(x)).to(x.dtype)


def rotated(x, start, wide=False, base=100):
    half = x.shape[-1] // 2
    angles = torch.arange(start, start + x.shape[-2])[:, None] * base ** (-torch.arange(half) / half)
    cos, sin = (each if wide else each.to(x.dtype) for each in (angles.cos(), angles.sin()))
    a, b = x[..., :half], x[..., half:]
    return torch.cat([a * cos - b * sin, a * sin + b * cos], -1).to(x.dtype)


class Attention(nn.Module):
    """The class's attributes are the ways in which two runs can differ."""

    fused, wide_rope, base, scale = False, False, 100, None

    def __init__(self, width):
        super().__init__()
        self.qkv, self.out = nn.Linear(width, 3 * width), nn.Linear(width, width)

    def forward(self, x, cache=None):
        q, k, v = self.qkv(x).unflatten(-1, (3, 2, -1)).permute(2, 0, 3, 1, 4)
        start = cache["k"].shape[2] if cache else 0
        q, k = rotated(q, start, self.wide_rope, self.base), rotated(k, start, self.wide_rope, self.base)
        if cache is not None:
            k, v = (torch.cat([cache[name], new], 2) if cache else new for name, new in (("k", k), ("v", v)))
            cache.update(k=k, v=v)
        seen = torch.ones(q.shape[2], k.shape[2], dtype=torch.bool).tril(start)
        if self.fused:
            y = F.scaled_dot_product_attention(q, k, v, seen, scale=self.scale)
        else:
            y = (q @ k.mT * q.shape[-1] ** -0.5).masked_fill(~seen, -torch.inf).softmax(-1) @ v
        return self.out(y.transpose(1, 2).flatten(2).bfloat16().to(y.dtype))


class Block(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.norm, self.attention = RMSNorm(width), Attention(width)
        self.mlp = nn.Sequential(nn.Linear(width, 40), nn.ReLU(inplace=True), nn.Dropout(0.25), nn.Linear(40, width))

    def forward(self, x, cache=None):
        x = x + self.attention(self.norm(x), cache)
        return x + self.mlp(self.norm(x))  # the norm runs twice


class Model(nn.Module):
    """Its head is tied to its embedding."""

    run_block = staticmethod(lambda block, *args: block(*args))

    def __init__(self, width=32):
        super().__init__()
        self.embed, self.blocks = nn.Embedding(11, width), nn.ModuleList([Block(width), Block(width)])
        self.head = nn.Linear(width, 11, bias=False)
        self.head.weight = self.embed.weight

    def forward(self, ids, caches=(None, None)):
        x = self.embed(ids)
        for block, cache in zip(self.blocks, caches, strict=True):
            x = self.run_block(block, x, cache)
        return {"logits": self.head(x)}


def models(dtype=torch.bfloat16):
    """Two that are equal."""
    with torch.random.fork_rng([]):
        torch.manual_seed(0)
        model = Model().to(dtype).eval()
    return model, copy.deepcopy(model)


def exact_models():
    """Their results depend on no call's shape: each step computes in float64, and rounds to bfloat16."""
    pair = models(torch.float64)
    for module in (each for model in pair for each in model.modules() if isinstance(each, nn.Linear | RMSNorm)):
        module.register_forward_hook(lambda module, args, y: y.bfloat16().double())
    return pair


def forward(model, ids=IDS):
    with torch.no_grad():
        return model(ids)


def train(model):
    model.zero_grad()
    F.cross_entropy(model(IDS)["logits"][0].float(), IDS[0]).backward()


def decode(model, ids=IDS, sizes=(1,) * 8):
    caches = [{}, {}]
    with torch.no_grad():
        for part in ids[:, : sum(sizes)].split(sizes, 1):
            model(part, caches)


def compared(folder, first, second, run=forward, run_second=None, seeds=(0, 0), max_bytes=10**9, **options):
    folder = folder / str(next(_folders))
    with torch.random.fork_rng([]):
        torch.manual_seed(seeds[0])
        with zeroulp.trace(first, folder / "first", max_bytes=max_bytes):
            run(first)
        torch.manual_seed(seeds[1])
        with zeroulp.trace(second, folder / "second", against=folder / "first", **options) as found:
            (run_second or run)(second)
    assert "fault of zeroulp" not in str(found) and "not followed" not in str(found), str(found)
    return found


def named(found):
    """Each source as "module", or "module backward"."""
    return [source.module + " backward" * source.backward for source in found.sources]


def causes(found):
    return {source.module: source.cause for source in found.sources}


class WrongGradient(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        return x.clone()

    @staticmethod
    def backward(ctx, gradient):
        return gradient * 1.25


class Wrapper(nn.Module):
    def __init__(self, inner, after=lambda y: y):
        super().__init__()
        self.inner, self.after = inner, after

    def forward(self, *args):
        return self.after(self.inner(*args))
