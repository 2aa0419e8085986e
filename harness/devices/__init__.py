"""Running CUDA source, ours and a user's: on a GPU through CuPy, and on the host. Never imports torch.

user/               a user's .cu file: reading it, building it, and finding its faults
headers/            what both host runtimes share: fibers, shuffles, bit casts, and in math/ a card's exp and log
headers/quick/      the runtime of our kernels
headers/checking/   the runtime of users' kernels, which sees every access
headers/toolkit/    what a user's kernel gets in place of CUDA's and PyTorch's headers
"""
