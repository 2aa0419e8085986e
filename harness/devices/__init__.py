"""Running CUDA source, ours and a user's: on a GPU through CuPy, and on the host. Never imports torch.

user/               a user's .cu file: reading it, building it, and finding its faults
headers/            what both host runtimes share: fibers, shuffles, bit casts, and in math/ a card's exp and log
headers/quick/      the runtime of our kernels
headers/checking/   the runtime of users' kernels, which sees every access
headers/toolkit/    what a user's kernel gets in place of CUDA's and PyTorch's headers

Both devices run the same .cu text with the same launch plans. A NumPy imitation of a kernel would test only the
imitation, so there is none.

On a GPU, CuPy's NVRTC binding compiles a cubin, which CuPy launches. RawKernel(code) is avoided because it flushes
subnormals to zero, and PyTorch does not.

On the host, the C++ compiler builds our kernels with -ffp-contract=off. Each CUDA thread is a fiber, so barriers,
shuffles and atomics work. There are two runtimes because the checking one took 3.7 times as long.

In a sweep, our kernels' new buffers are filled with the byte 0xFB, a huge negative number in every dtype. A NaN would
let an unwritten element pass wherever the reference is NaN.
"""
