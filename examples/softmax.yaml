# A small sweep for a softmax, for kernels that take a while to compile.
api: softmax
matrix:
  shape: [[8, 133], [4, 1000]]
  dtype: [float32, bfloat16]
