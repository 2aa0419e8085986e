"""A user's own CUDA source, on a GPU or on the host, and the faults that a GPU would hide. Never imports torch."""
