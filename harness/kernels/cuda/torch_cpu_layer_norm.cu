// layer_norm of (rows, length) as PyTorch's AVX2 build computes it on one thread. Each `fused` stands where its
// compiler fused. The weight and bias arrive in Acc; `mixed` says that they were float32 beside a half input.
#include "team.cuh"

constexpr int kLanes = 32 / sizeof(Acc);  // accumulators in one register
constexpr int kBlock = 32 / sizeof(T);    // stored elements in one register
constexpr int kChunk = 16;                // registers that Welford's update takes before a merge

template <class A, class B> constexpr bool kSame = false;
template <class A> constexpr bool kSame<A, A> = true;

using Register = Pack<Acc, kLanes>;

// Each lane's mean and sum of squared deviations, of `count` values. torch_cpu_norms.py gives its size.
struct Moments {
  Register means, squares;
  Index count;

  DEVICE void merge(const Moments& other) {
    const Index all = count + other.count;
    const Acc share = all ? divide(Acc(other.count), Acc(all)) : Acc(0), own = Acc(count);
    UNROLL for (int j = 0; j < kLanes; ++j) {
      const Acc gap = sub(other.means.values[j], means.values[j]), step = mul(share, gap);
      means.values[j] = add(means.values[j], step);
      squares.values[j] = fused(mul(gap, own), step, add(squares.values[j], other.squares.values[j]));
    }
    count = all;
  }
};

// Welford's update over `count` registers that lie kBlock apart.
DEVICE Moments chunk_moments(const T* x, int count) {
  Moments chunk = {};
  for (int i = 0; i < count; ++i) {
    const Register values = load<kLanes>(x + i * kBlock);
    const Acc share = divide(Acc(1), Acc(i + 1));
    const auto gaps = map_pack<kLanes>(0, [](Index, Acc v, Acc mean) { return sub(v, mean); }, values, chunk.means);
    const auto move = [=](Index, Acc gap, Acc mean) { return fused(share, gap, mean); };
    chunk.means = map_pack<kLanes>(0, move, gaps, chunk.means);
    const auto grow = [](Index, Acc gap, Acc v, Acc mean, Acc sum) { return fused(gap, sub(v, mean), sum); };
    chunk.squares = map_pack<kLanes>(0, grow, gaps, values, chunk.means, chunk.squares);
  }
  chunk.count = count;
  return chunk;
}

// Chunks merge like the carries of a binary counter with `depth` digits. Digits from 1 up are in `levels`.
DEVICE Moments lane_moments(const T* x, Index blocks, Moments* levels, int depth) {
  Moments lowest_level = {};
  for (int level = 1; level < depth; ++level) levels[level] = {};
  for (Index first = 0, done = 1; first < blocks; first += kChunk, ++done) {
    const int count = int(smaller<Index>(kChunk, blocks - first));
    for (int half = 0; half < kBlock; half += kLanes)
      lowest_level.merge(chunk_moments(x + first * kBlock + half, count));
    for (int level = 1; level < depth && done % (Index(1) << level) == 0; ++level) {
      levels[level].merge(lowest_level);
      lowest_level = {};
      if (level + 1 == depth || done % (Index(2) << level)) break;
      lowest_level = levels[level];  // on its way to the next level
      levels[level] = {};
    }
  }
  for (int level = 1; level < depth; ++level) lowest_level.merge(levels[level]);
  return lowest_level;
}

// Each row's mean and 1 / sqrt(variance + epsilon). One thread a row; `scratch` is (rows, depth) Moments.
// Order: the elements that fill no register come first, and then the lanes in turn.
KERNEL row_moments(const T* x, Acc* means, Acc* scales, Acc* scratch, Acc epsilon, int depth, Index rows,
                   Index length) {
  const Index row = flat_thread(), blocks = length / kBlock;
  if (row >= rows) return;
  x += row * length;
  const Moments lanes = lane_moments(x, blocks, reinterpret_cast<Moments*>(scratch) + row * depth, depth);
  Index count = 0;
  Acc mean = 0, squares = 0;
  for (Index i = blocks * kBlock; i < length; ++i) {
    const Acc value = widen(x[i]), gap = sub(value, mean);
    mean = add(mean, divide(gap, Acc(++count)));
    squares = kSame<T, __half> ? fused(gap, sub(value, mean), squares) : add(squares, mul(gap, sub(value, mean)));
  }
  UNROLL for (int j = 0; j < kLanes; ++j) {
    const Index all = count + lanes.count;
    const Acc share = all ? divide(Acc(lanes.count), Acc(all)) : Acc(0), gap = sub(lanes.means.values[j], mean);
    mean = fused(share, gap, mean);
    squares = add(squares, fused(mul(mul(gap, gap), share), Acc(count), lanes.squares.values[j]));
    count = all;
  }
  means[row] = mean;
  scales[row] = reciprocal_root(add(divide(squares, Acc(length)), epsilon));
}

// One team a row.
BLOCK_KERNEL layer_norm_forward(const T* x, const Acc* means, const Acc* scales, OPTIONAL const Acc* weight,
                                OPTIONAL const Acc* bias, T* y, Index rows, Index length) {
  const Team team(rows, length, 1);
  const Acc mean = means[team.slice], scale = scales[team.slice], shift = -mul(scale, mean);
  const auto formula = [=](Index c, Acc value) {
    const Acc w = weight ? weight[c] : Acc(1), b = bias ? bias[c] : Acc(0);
    if (kHalf) return fused(fused(value, scale, shift), w, b);
    return weight ? fused(mul(sub(value, mean), scale), w, b) : fused(sub(value, mean), scale, b);
  };
  transform(team, y, formula, x);
}

// The backward pass reads the mean and the scale from tensors of the parameters' type.
DEVICE Acc saved(Acc value, bool mixed) { return mixed ? value : stored(value); }

struct Factors {
  Acc left, right;
};

// The sum of factors_of(c).left * .right along a row, in kBlock lanes. `folds` ends 8 to 15 halves with a tree.
template <class FactorsOf>
DEVICE Acc dot(Index length, bool folds, FactorsOf factors_of) {
  const auto product = [&](Index c) { return mul(factors_of(c).left, factors_of(c).right); };
  const auto fused_onto = [&](Acc sum, Index c) { return fused(factors_of(c).left, factors_of(c).right, sum); };
  if (length <= kLanes && (kHalf || length < kLanes)) {
    Acc sum = product(0);
    for (Index c = 1; c < length; ++c) sum = add(sum, product(c));
    return sum;
  }
  Acc lanes[kBlock];
  if (length < kBlock) {
    UNROLL for (int j = 0; j < kLanes; ++j)
      lanes[j] = j + kLanes < length ? fused_onto(product(j), j + kLanes) : product(j);
  } else {
    const Index whole = length - length % kBlock;
#pragma unroll
    for (int j = 0; j < kBlock; ++j) lanes[j] = product(j);
    for (Index c = kBlock; c < whole; c += kBlock) {
#pragma unroll
      for (int j = 0; j < kBlock; ++j) lanes[j] = kHalf ? fused_onto(lanes[j], c + j) : add(lanes[j], product(c + j));
    }
#pragma unroll
    for (int j = 0; j < kBlock; ++j)
      if (whole + j < length) lanes[j] = fused_onto(lanes[j], whole + j);
    if constexpr (kHalf) UNROLL for (int j = 0; j < kLanes; ++j) lanes[j] = add(lanes[j], lanes[j + kLanes]);
  }
  if (kLanes == 8 && (length >= kBlock || folds)) {
    UNROLL for (int half = kLanes / 2; half > 0; half /= 2)
      UNROLL for (int j = 0; j < half; ++j) lanes[j] = add(lanes[j], lanes[j + half]);
  } else {
    UNROLL for (int j = 1; j < kLanes; ++j) lanes[0] = add(lanes[0], lanes[j]);
  }
  return lanes[0];
}

// dx is linear in x and g; this finds each row's slope in x, and its offset. One thread a row.
KERNEL gradient_lines(const T* x, const T* g, const Acc* means, const Acc* scales, OPTIONAL const Acc* weight,
                      Acc* slopes, Acc* offsets, int mixed, Index rows, Index length) {
  const Index row = flat_thread();
  if (row >= rows) return;
  x += row * length, g += row * length;
  const Acc with_x = dot(length, mixed, [=](Index c) {
    const Acc dy = widen(g[c]), value = widen(x[c]);
    if (!weight) return Factors{dy, value};
    return mixed ? Factors{mul(dy, weight[c]), value} : Factors{mul(dy, value), weight[c]};
  });
  const Acc plain = dot(length, mixed, [=](Index c) {
    const Acc dy = widen(g[c]);
    if (!weight) return Factors{dy, 1};
    return mixed ? Factors{mul(dy, weight[c]), 1} : Factors{dy, weight[c]};
  });
  const Acc mean = saved(means[row], mixed), scale = saved(scales[row], mixed), share = divide(Acc(1), Acc(length));
  const Acc slope = mul(mul(mul(mul(fused(plain, mean, -with_x), scale), scale), scale), share);
  slopes[row] = slope;
  offsets[row] = fused(-slope, mean, -mul(mul(plain, scale), share));
}

// One team a row.
BLOCK_KERNEL layer_norm_backward(const T* x, const T* g, const Acc* scales, const Acc* slopes, const Acc* offsets,
                                 OPTIONAL const Acc* weight, T* dx, int mixed, Index rows, Index length) {
  const Team team(rows, length, 1);
  const Acc scale = saved(scales[team.slice], mixed), slope = slopes[team.slice], offset = offsets[team.slice];
  const auto formula = [=](Index c, Acc value, Acc dy) {
    return add(fused(slope, value, mul(mul(scale, dy), weight ? weight[c] : Acc(1))), offset);
  };
  transform(team, dx, formula, x, g);
}

// The gradients of the weight and bias take the rows in order, and are rounded to T after each.
// One thread for each 64 bytes of accumulators.
KERNEL parameter_gradients(const T* x, const T* g, const Acc* means, const Acc* scales, T* weight_grad, T* bias_grad,
                           int mixed, Index rows, Index length) {
  const auto sum_columns = [&](Index c, auto width) {
    constexpr int N = decltype(width)::value;
    Pack<Acc, N> of_weight = {}, of_bias = {};
    for (Index row = 0; row < rows; ++row) {
      const Acc scale = saved(scales[row], mixed), shift = -mul(scale, saved(means[row], mixed));
      const Pack<Acc, N> dy = load<N>(g + row * length + c);
      const auto step = [=](Index, Acc sum, Acc upstream, Acc value) {
        return stored(fused(upstream, fused(scale, value, shift), sum));
      };
      of_weight = map_pack<N>(c, step, of_weight, dy, load<N>(x + row * length + c));
      of_bias = map_pack<N>(c, [](Index, Acc sum, Acc upstream) { return stored(add(sum, upstream)); }, of_bias, dy);
    }
    UNROLL for (int j = 0; j < N; ++j) {
      weight_grad[c + j] = narrow<T>(add(of_weight.values[j], Acc(0)));
      bias_grad[c + j] = narrow<T>(add(of_bias.values[j], Acc(0)));
    }
  };
  const Index first = flat_thread() * 2 * kLanes;
  if (first + 2 * kLanes <= length) return sum_columns(first, Width<2 * kLanes>());
  for (Index c = first; c < length; ++c) sum_columns(c, Width<1>());
}
