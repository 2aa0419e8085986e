"""Things that compute a case: our kernels, PyTorch, Paddle, a user's module, a recording."""
