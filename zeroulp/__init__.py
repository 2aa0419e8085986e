"""Does a kernel give PyTorch's bits, and if not, why."""
