"""Other projects' kernels as candidates."""
