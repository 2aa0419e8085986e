"""One case from tensors to a result."""
