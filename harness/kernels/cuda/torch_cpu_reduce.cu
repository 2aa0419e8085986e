// torch.sum and nll_loss's total as PyTorch's AVX2 build adds them on one thread.
#include "team.cuh"

constexpr int kLanes = 32 / sizeof(Acc);  // accumulators in one register
constexpr int kBlock = 32 / sizeof(T);    // stored elements in one register

using Register = Pack<Acc, kLanes>;

DEVICE Register add(const Register& a, const Register& b) {
  return map_pack<kLanes>(0, [](Index, Acc left, Acc right) { return add(left, right); }, a, b);
}

// A sum on four levels: each run of 2^run_bits items of one level becomes one item of the next.
// Items past the first `count` are added to the finished total.
template <class Item>
struct Cascade {
  Item level0, level1, level2, level3;

  DEVICE Item total() const { return add(add(add(level0, level1), level2), level3); }

  DEVICE void push(const Item& item, Index position, Index count, int run_bits) {
    if (position == count) *this = {total(), {}, {}, {}};
    level0 = add(level0, item);
    const Index done = position + 1, run = (Index(1) << run_bits) - 1;
    if (position >= count || (done & run)) return;
    level1 = add(level1, level0);
    level0 = {};
    if (done >> run_bits & run) return;
    level2 = add(level2, level1);
    level1 = {};
    if (done >> 2 * run_bits & run) return;
    level3 = add(level3, level2);
    level2 = {};
  }
};

DEVICE int run_bits_for(Index count) {
  int bits = 0;
  while ((Index(1) << bits) < count) ++bits;
  return larger(4, bits / 4);
}

// What one thread of sum_rows has gathered so far. torch_cpu_sum.py gives its size.
struct RowProgress {
  Cascade<Register> cascade;
  Register cut;  // the part so far of a register that a shard's edge has cut
  Register leftovers;  // in lane 0
};

// One register's elements; sixteen halves become eight sums of two.
DEVICE Register load_register(const T* from) {
  const Register low = load<kLanes>(from);
  if constexpr (kHalf) return add(low, load<kLanes>(from + kLanes));
  else return low;
}

// Sums rows of `length` elements, of which x holds [begin, begin + width). A block is (4, rows).
// Order: registers are dealt in turn to four cascades, one a thread; the registers left over join the
// first. Then the elements that fill no register come first, and the lanes follow in order. A row shorter
// than a register is dealt the same way, as one lane.
// Unless the row ends here, `progress` takes the state for the next shard and `sums` is not written.
KERNEL sum_rows(const T* x, T* sums, OPTIONAL Acc* progress, Index rows, Index length, Index begin, Index width) {
  const Team team(rows, width, 1);
  const int block = length < kBlock ? 1 : kBlock, turn = team.lane;
  const Index end = begin + width, blocks = length / block, dealt = blocks / 4;
  const Index items = team.active ? dealt + (turn == 0 ? blocks % 4 : 0) : 0;
  const int run_bits = run_bits_for(dealt);
  x += team.offset;

  RowProgress* const saved = reinterpret_cast<RowProgress*>(progress);
  RowProgress state = {};
  if (begin > 0 && team.active) state = saved[team.slice * 4 + turn];
  for (Index item = larger<Index>(smaller(begin / (4 * block), dealt) - 1, 0); item < items; ++item) {
    const Index first = (item < dealt ? 4 * item + turn : 3 * dealt + item) * block, last = first + block - 1;
    if (first >= end) break;
    if (block > 1 && first >= begin && last < end) {
      state.cascade.push(load_register(x + (first - begin)), item, dealt, run_bits);
    } else if (last >= begin) {
      for (int half = 0; half < block; half += kLanes) {
        UNROLL for (int j = 0; j < kLanes; ++j) {
          const Index i = first + half + j;
          if (i <= last && i >= begin && i < end) state.cut.values[j] = add(state.cut.values[j], widen(x[i - begin]));
        }
      }
      if (last >= end) break;
      state.cascade.push(state.cut, item, dealt, run_bits);
      state.cut = {};
    }
  }
  Acc& sum = state.leftovers.values[0];
  if (team.leads())
    for (Index i = larger(blocks * block, begin); i < end; ++i) sum = add(sum, widen(x[i - begin]));
  if (end < length) {
    if (team.active) saved[team.slice * 4 + turn] = state;
    return;
  }

  __shared__ Register totals[256];
  Register* of_row = totals + threadIdx.y * 4;
  of_row[turn] = state.cascade.total();
  __syncthreads();
  if (!team.leads()) return;
  const Register lanes = add(add(add(of_row[0], of_row[1]), of_row[2]), of_row[3]);
  UNROLL for (int j = 0; j < kLanes; ++j) sum = add(sum, lanes.values[j]);
  sums[team.slice] = narrow<T>(sum);
}

// Sums (outer, length, inner) over the middle axis. One thread a column.
// Order: one cascade for each of the first `grouped` columns; four interleaved ones for each of the others.
KERNEL sum_columns(const T* x, T* sums, Index outer, Index length, Index inner, Index grouped) {
  const Index slice = flat_thread();
  if (slice >= outer * inner) return;
  const Index column = slice % inner;
  const T* first = x + (slice - column) * length + column;
  const int turns = column < grouped ? 1 : 4;
  const Index dealt = length / turns;
  const int run_bits = run_bits_for(dealt);
  Acc sum = 0;
  for (int turn = 0; turn < turns; ++turn) {
    Cascade<Acc> cascade = {};
    for (Index item = 0; item < dealt + (turn == 0 ? length % turns : 0); ++item) {
      const Index i = item < dealt ? turns * item + turn : (turns - 1) * dealt + item;
      cascade.push(widen(first[i * inner]), item, dealt, run_bits);
    }
    sum = add(sum, cascade.total());
  }
  sums[slice] = narrow<T>(sum);
}

// Adds the sums along one reduced axis over the other reduced axes: x is (rows, length). One thread a row.
KERNEL chain_rows(const T* x, T* sums, Index rows, Index length) {
  const Index row = flat_thread();
  if (row >= rows) return;
  Acc sum = 0;
  for (Index i = 0; i < length; ++i) sum = add(sum, widen(x[row * length + i]));
  sums[row] = narrow<T>(sum);
}

// nll_loss's running total: eight levels, rounded to T at every step. A level is carried into the next
// after each sample whose number has a zero there in hexadecimal; an ignored sample skips its carry too.
struct NllTotal {
  Acc levels[8];

  DEVICE void push(Acc term, Index sample) {
    levels[0] = stored(add(levels[0], term));
    UNROLL for (int level = 0; level < 7; ++level) {
      if (sample >> 4 * level & 15) break;
      levels[level + 1] = stored(add(levels[level + 1], levels[level]));
      levels[level] = 0;
    }
  }

  DEVICE Acc total() const {
    Acc sum = 0;
    UNROLL for (int level = 0; level < 8; ++level) sum = stored(add(sum, levels[level]));
    return sum;
  }
};

// nll_loss's sum or mean of y (outer, classes, inner). One thread: each carry depends on all before it.
KERNEL nll_total(const T* y, const Index* label, OPTIONAL const T* weight, T* loss, T* total_weight, int reduction,
                 Index ignore_index, Index outer, Index classes, Index inner) {
  NllTotal losses = {}, weights = {};
  Index kept = 0, sample = 0;
  for (Index row = 0; row < outer; ++row) {
    for (Index column = 0; column < inner; ++column, ++sample) {
      const Index c = label[sample];
      if (c == ignore_index) continue;
      const Acc w = class_weight(weight, c);
      losses.push(-stored(mul(widen(y[(row * classes + c) * inner + column]), w)), sample);
      weights.push(w, sample);
      ++kept;
    }
  }
  const Acc denominator = weight ? weights.total() : stored(Acc(kept));
  *total_weight = narrow<T>(denominator);
  *loss = narrow<T>(reduction == kMean ? divide(losses.total(), denominator) : losses.total());
}
