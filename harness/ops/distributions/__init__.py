"""What reinforcement learning takes from each row's distribution: token_log_probs, entropy and kl_div."""

from harness.ops.distributions.call import EntropyCall, KlDivCall, TokenLogProbsCall

__all__ = ["EntropyCall", "KlDivCall", "TokenLogProbsCall"]
