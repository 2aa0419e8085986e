"""The programs of token_log_probs, entropy and kl_div."""
