"""The fourth set's faults in token_log_probs and entropy."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from .call import Call
from .effects import HALVES, backward_fault, misread, on_gradient, output, read_memory
from .registry import Witness, mutant
from .witnesses import labels, randn, step


def _logits(rows: int, classes: int, dtype: torch.dtype, banned: int) -> Tensor:
    """Logits that rise along the row, the first `banned` of them -inf."""
    x = randn(rows, classes) + torch.linspace(0, 2, classes)
    return x.masked_fill(torch.arange(classes) < banned, -math.inf).to(dtype)


def _last_token(rows: int, classes: int, dtype: torch.dtype, banned: int = 0) -> Witness:
    return lambda f: step(f, _logits(rows, classes, dtype, banned), torch.full([rows], classes - 1))


def _entropy(rows: int, classes: int, dtype: torch.dtype, banned: int = 0) -> Witness:
    return lambda f: step(f, _logits(rows, classes, dtype, banned))


def _one_index_per_row(call: Call) -> bool:
    return bool(call.arguments["index"].shape == call.input.shape[:-1])


def _add(call: Call, error: Tensor) -> Tensor:
    """Adds a finite error to each row's output."""
    return output(call, call.exact.detach().flatten() + error.flatten().nan_to_num(0, 0, 0))


def _running_maximum(call: Call, block: int) -> Tensor:
    """For each logit, the row's maximum up to the end of its block."""
    blocks = functional.pad(call.x, (0, -call.width % block), value=-math.inf).reshape(call.rows, -1, block)
    return blocks.amax(2).cummax(1).values[:, call.column // block]


@mutant("token_log_probs", _last_token(1, 66000, torch.bfloat16), area="indexing", round=4)
def index_staged_in_sixteen_bits(call: Call) -> Tensor:
    """The half-precision kernel stages indices in 16 bits, so a token from 65,536 up finds another's logit."""
    if call.input.dtype not in HALVES or call.width <= 65536:
        return call.exact
    return call.run(index=call.arguments["index"] % 65536)


@mutant("token_log_probs", lambda f: step(f, randn(2, 4, 600)[:, :-1], labels(600, 2, 3)), area="strides", round=4)
def batch_stride_taken_from_the_length(call: Call) -> Tensor:
    """Above 512 classes rows are found by the token stride alone, so logits[:, :-1] slips after the first sequence."""
    x = call.input
    if x.ndim != 3 or call.width <= 512 or x.stride(2) != 1 or 1 in x.shape:
        return call.exact
    return misread(call, "logits", read_memory(x, [x.shape[1] * x.stride(1), x.stride(1), 1]))


@mutant("token_log_probs", _last_token(2, 40000, torch.float32), area="tails", round=4)
def last_partial_chunk_skips_the_rescale(call: Call) -> Tensor:
    """After whole chunks of 32,768 classes, a remainder that raises the maximum does not rescale the running sum."""
    start = call.width // 32768 * 32768
    if not _one_index_per_row(call) or start in (0, call.width):
        return call.exact
    x = call.x
    excess = (x.amax(1) - x[:, :start].amax(1)).expm1() * x.softmax(1)[:, :start].sum(1)
    return _add(call, -excess.log1p())


@mutant("token_log_probs", _last_token(2, 9000, torch.bfloat16), area="dtypes", round=4)
def logsumexp_saved_in_bfloat16(call: Call) -> Tensor:
    """Above 8,192 classes backward recomputes probabilities from a logsumexp that was saved in bfloat16."""
    if not _one_index_per_row(call) or call.input.dtype != torch.bfloat16 or call.width <= 8192:
        return call.exact

    def recompute(_: Tensor, grad_output: Tensor) -> Tensor:
        x = call.x
        chosen: Tensor = (call.column == call.arguments["index"].reshape(-1, 1)).double()
        return (chosen - (x - x.logsumexp(1, keepdim=True).bfloat16()).exp()) * grad_output.reshape(-1, 1)

    return backward_fault(call, recompute, of="logits")


@mutant("token_log_probs", _last_token(2, 2100, torch.float32, banned=2048), area="options", round=4)
def banned_chunk_gives_nan(call: Call) -> Tensor:
    """Each chunk of 2,048 classes subtracts its own maximum, so a chunk that top-k left all -inf makes the row NaN."""
    if not _one_index_per_row(call) or call.width <= 2048:
        return call.exact
    banned = torch.stack([chunk.all(1) for chunk in torch.split(call.x == -math.inf, 2048, 1)]).any(0)
    return output(call, call.exact.detach().flatten().masked_fill(banned, math.nan))


@mutant("token_log_probs", _last_token(2, 4100, torch.float16), area="backward", round=4)
def remainder_backward_lacks_the_chosen_token(call: Call) -> Tensor:
    """Half-precision backward adds the chosen token's term in whole blocks of 4,096, but not in the remainder."""
    if not _one_index_per_row(call) or call.input.dtype not in HALVES or call.width <= 4096:
        return call.exact
    index = call.arguments["index"].unsqueeze(-1)
    lost = (call.column == index) & (index >= call.width // 4096 * 4096)
    return backward_fault(call, lambda right, up: torch.where(lost, right - up.unsqueeze(-1), right), of="logits")


@mutant("entropy", _entropy(2, 1100, torch.bfloat16, banned=1), area="options", round=4)
def banned_token_multiplies_zero_by_infinity(call: Call) -> Tensor:
    """Above 1,024 classes the half-precision kernel sums p * logit unguarded, so one -inf makes the row NaN."""
    if call.input.dtype not in HALVES or call.width <= 1024:
        return call.exact
    return output(call, call.exact.detach().masked_fill((call.input == -math.inf).any(-1), math.nan))


@mutant("entropy", _entropy(2, 30000, torch.float32), area="tails", round=4)
def weighted_sum_not_rescaled(call: Call) -> Tensor:
    """When a later block of 16,384 raises the maximum, the sum of exponentials is rescaled but not the weighted sum."""
    if call.width <= 16384:
        return call.exact
    x = call.x
    excess = (x.amax(1, keepdim=True) - _running_maximum(call, 16384)).expm1()
    return _add(call, -(x.softmax(1) * x * excess).nan_to_num(0).sum(1))


@mutant("entropy", _entropy(2100, 5, torch.float32), area="tails", round=4)
def last_chunk_of_tokens_unwritten(call: Call) -> Tensor:
    """Above 2,048 rows only whole chunks of 256 are launched and the other rows stay 0."""
    if call.rows <= 2048:
        return call.exact
    return output(call, call.exact.detach().flatten().masked_fill(call.row.flatten() >= call.rows // 256 * 256, 0))


@mutant("entropy", _entropy(1, 66000, torch.bfloat16), area="backward", round=4)
def split_backward_uses_its_own_entropy(call: Call) -> Tensor:
    """Half-precision backward gives each program 65,536 classes, and each adds only its own part of the entropy."""
    if call.input.dtype not in HALVES or call.width <= 65536:
        return call.exact

    def partial(gradient: Tensor, grad_output: Tensor) -> Tensor:
        p = call.x.softmax(1)
        parts = torch.stack([chunk.sum(1) for chunk in torch.split(-p.xlogy(p), 65536, 1)], 1)
        lost = parts.sum(1, keepdim=True) - parts[:, call.column // 65536]
        return gradient + call.from_rows(p * lost * grad_output.reshape(-1, 1))

    return backward_fault(call, partial, of="logits")


@mutant("entropy", _entropy(2, 9000, torch.float16), area="dtypes", round=4)
def subnormal_probabilities_flushed(call: Call) -> Tensor:
    """Above 8,192 classes float16 probabilities are staged with subnormals flushed, which loses the long tail."""
    if call.input.dtype != torch.float16 or call.width <= 8192:
        return call.exact
    p = call.x.softmax(1)
    return _add(call, p.xlogy(p).masked_fill(p >= 2**-14, 0).sum(1))


@mutant("entropy", _entropy(1100, 5, torch.bfloat16), area="backward", round=4)
def chunks_share_the_first_grad_output(call: Call) -> Tensor:
    """Half-precision backward runs on 1,024 rows at a time and never advances its pointer into grad_output."""
    if call.input.dtype not in HALVES or call.rows <= 1024:
        return call.exact
    return on_gradient(call.exact, lambda gradient: gradient.flatten()[call.row % 1024].reshape(gradient.shape))
