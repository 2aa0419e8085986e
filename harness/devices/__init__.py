"""Running CUDA source, ours and a user's: on a GPU through CuPy, and on the host. Never imports torch."""
