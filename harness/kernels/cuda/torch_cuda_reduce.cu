// torch.sum and nll_loss's total as PyTorch's CUDA build adds them. torch_cuda.py picks the launch shapes,
// which are part of the order.
#include "ordered_sum.cuh"

constexpr int kVector = kHalf ? 8 : 4;  // elements in one of sum's vectors; float64 has four too
constexpr int kUnroll = 4;              // accumulators of a thread that reads singly

// Which output a thread of sum works on. With across_x or across_y that dimension of the block shares an
// output; otherwise it spreads over outputs. gridDim.y blocks share one too.
struct SumThread {
  int width, height, x, y;
  Index output;

  DEVICE SumThread(int across_x, int across_y) {
    width = across_x ? blockDim.x : 1;
    height = across_y ? blockDim.y : 1;
    x = threadIdx.x % width;
    y = threadIdx.y % height;
    const int outputs_x = blockDim.x / width, outputs_y = blockDim.y / height;
    output = (Index(blockIdx.x) * outputs_y + threadIdx.y / height) * outputs_x + threadIdx.x / width;
  }

  DEVICE Acc halve_x(Acc value) const {
    const bool whole_warps = blockDim.x * blockDim.y % kWarpSize == 0;
    if (width <= kWarpSize && whole_warps) return halve_in_warp(value, width, Add());
    return halve_in_block(value, x, width, 1, Add());
  }
  DEVICE Acc halve_y(Acc value) const { return halve_in_block(value, y, height, blockDim.x, Add()); }
  DEVICE bool leads() const { return x == 0 && y == 0; }
};

// Where an axis is summed in pieces, `running` chains their totals unrounded, and the last piece's store stands.
DEVICE void store_sum(T* sums, Acc* running, Index output, Acc sum) {
  if (running) sum = running[output] = add(running[output], sum);
  sums[output] = narrow<T>(sum);
}

// Sums (outer, length, inner) over the middle axis, of which x holds [begin, begin + width).
// Order: thread t of Q takes elements or vectors t, t + Q, ... into several accumulators and chains those;
// threads halve over x, then over y. Several blocks an output leave `partials` for sum_partials.
// Unless the axis ends here, `progress` takes the accumulators for the next shard and nothing else is written.
// `phase` is how many elements past a vector's boundary PyTorch's first row would start. `row_starts` says how
// far from there each row starts, unless they lie end to end.
// With `fold` = 2 or 4, a thread here stands for that many of PyTorch's along x, and takes their first halvings.
BLOCK_KERNEL sum_axis(const T* x, T* sums, OPTIONAL Acc* running, OPTIONAL Acc* partials, OPTIONAL Acc* progress,
                      OPTIONAL const Index* row_starts, int vectorised, int across_x, int across_y, int fold,
                      int phase, Index outer, Index length, Index inner, Index begin, Index width) {
  const SumThread thread(across_x, across_y);
  const bool active = thread.output < outer * inner;
  const Index per_block = thread.width * fold * thread.height, threads = per_block * gridDim.y, end = begin + width;
  const Index offset = thread.output / inner * width * inner + thread.output % inner;
  const auto take = [&](Acc& sum, Index i) {
    if (i >= begin && i < end) sum = add(sum, widen(x[offset + (i - begin) * inner]));
  };
  const auto thread_sum = [&](Index number) {
    const Index saved = (thread.output * threads + number) * kVector;
    Pack<Acc, kVector> own = {};
    if (begin > 0) own = load<kVector>(progress + saved);
    if (vectorised) {
      const Index row_start = row_starts ? row_starts[thread.output] : thread.output * length;
      const int shift = int((phase + row_start) & (kVector - 1)), head = shift ? kVector - shift : 0;
      const Index stop = smaller(length - (length - head) % kVector, end), step = threads * kVector;
      if (shift && number >= shift && number < kVector) take(own.values[0], number - shift);
      for (Index i = first_from(head + number * kVector, step, begin - kVector + 1); i < stop; i += step) {
        if (i >= begin && i + kVector <= end) {
          const auto plus = [](Index, Acc sum, Acc value) { return add(sum, value); };
          own = map_pack<kVector>(0, plus, own, load<kVector>(x + (offset + i - begin)));
        } else {
          UNROLL for (int j = 0; j < kVector; ++j) take(own.values[j], i + j);  // a shard's edge cuts this vector
        }
      }
      take(own.values[0], length - (length - head) % kVector + number);
    } else {
      for (Index i = number; i < end; i += threads * kUnroll) {
        UNROLL for (int j = 0; j < kUnroll; ++j) take(own.values[j], i + j * threads);
      }
    }
    Acc sum = 0;
    UNROLL for (int j = 0; j < kVector; ++j) {
      if (end < length) progress[saved + j] = own.values[j];
      sum = add(sum, own.values[j]);
    }
    return sum;
  };

  Acc even = 0, odd = 0;
#pragma unroll 1
  for (int k = 0; active && k < fold; ++k) {
    const Acc own = thread_sum(thread.x + thread.width * (k + fold * thread.y) + per_block * blockIdx.y);
    if (k % 2) odd = add(odd, own);
    else even = add(even, own);
  }
  if (end < length) return;
  const Acc sum = thread.halve_y(thread.halve_x(add(even, odd)));
  if (!active || !thread.leads()) return;
  if (gridDim.y == 1) store_sum(sums, running, thread.output, sum);
  else partials[thread.output * gridDim.y + blockIdx.y] = sum;
}

// Order: thread t chains partials t, t + Q, ...; threads halve over y first this time, then over x.
BLOCK_KERNEL sum_partials(const Acc* partials, T* sums, OPTIONAL Acc* running, int across_x, Index outputs,
                          Index count) {
  const SumThread thread(across_x, true);
  Acc sum = 0;
  if (thread.output < outputs)
    for (Index i = thread.x + thread.width * thread.y; i < count; i += thread.width * thread.height)
      sum = add(sum, partials[thread.output * count + i]);
  sum = thread.halve_x(thread.halve_y(sum));
  if (thread.output < outputs && thread.leads()) store_sum(sums, running, thread.output, sum);
}

struct NllSums {
  Acc loss, weight;

  // A half product is rounded to T before it is subtracted; a wider one is fused.
  DEVICE void push(Acc y, Acc w) {
    loss = kHalf ? sub(loss, stored(mul(y, w))) : fused(-y, w, loss);
    weight = add(weight, w);
  }
};

// nll_loss's sum or mean of y (outer, classes). One block.
// Order: thread t takes rows t, t + threads, ...; all the threads halve, with no step by warps.
BLOCK_KERNEL nll_total_of_rows(const T* y, const Index* label, OPTIONAL const T* weight, T* loss,
                               T* total_weight, int reduction, Index ignore_index, Index outer,
                               Index classes) {
  NllSums own = {};
  for (Index row = threadIdx.x; row < outer; row += blockDim.x)
    if (label[row] != ignore_index) own.push(widen(y[row * classes + label[row]]), class_weight(weight, label[row]));
  const Acc sum = halve_in_block(own.loss, threadIdx.x, blockDim.x, 1, Add());
  const Acc weights = halve_in_block(own.weight, threadIdx.x, blockDim.x, 1, Add());
  if (threadIdx.x != 0) return;
  *total_weight = narrow<T>(weights);
  *loss = narrow<T>(reduction == kMean ? divide(sum, weights) : sum);
}

// nll_loss's sum of y (outer, classes, inner), onto zeroed scalars. blocks_per_sample blocks a sample.
// The blocks' totals meet by atomics in T, as in PyTorch, so with more than two the result is not repeatable.
BLOCK_KERNEL nll_total_of_planes(const T* y, const Index* label, OPTIONAL const T* weight, T* loss,
                                 T* total_weight, Index ignore_index, Index blocks_per_sample,
                                 Index classes, Index inner) {
  const Index sample = blockIdx.x / blocks_per_sample, part = blockIdx.x % blocks_per_sample;
  NllSums own = {};
  for (Index column = part * blockDim.x + threadIdx.x; column < inner; column += blocks_per_sample * blockDim.x) {
    const Index c = label[sample * inner + column];
    if (c != ignore_index) own.push(widen(y[(sample * classes + c) * inner + column]), class_weight(weight, c));
  }
  const Acc sum = reduce_by_warps(own.loss, Acc(0), Add()), weights = reduce_by_warps(own.weight, Acc(0), Add());
  if (threadIdx.x != 0) return;
  atomicAdd(total_weight, narrow<T>(weights));
  atomicAdd(loss, narrow<T>(sum));
}

KERNEL nll_mean_of_planes(T* loss, const T* total_weight) {
  *loss = narrow<T>(divide(widen(*loss), widen(*total_weight)));
}
