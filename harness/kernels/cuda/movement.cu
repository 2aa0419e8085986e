// Kernels that move or convert elements and compute nothing.
#include "scalars.cuh"

// As in PyTorch, a double or an integer reaches the half types by way of float.
// A thread takes `share` elements, which lie a block apart.
KERNEL convert(const In* x, T* y, int share, Index count) {
  const Index first = Index(blockIdx.x) * blockDim.x * share, end = smaller(first + Index(blockDim.x) * share, count);
  for (Index i = first + threadIdx.x; i < end; i += blockDim.x) y[i] = narrow<T>(Acc(widen(x[i])));
}

// (outer, rows, columns, inner) to (outer, columns, rows, inner). One thread an element.
KERNEL swap_middle_axes(const T* x, T* y, Index outer, Index rows, Index columns, Index inner) {
  const Index i = flat_thread();
  if (i >= outer * rows * columns * inner) return;
  const Index run = i / inner, row = run % rows, column = run / rows % columns, first = run / (rows * columns);
  y[i] = x[((first * rows + row) * columns + column) * inner + i % inner];
}
