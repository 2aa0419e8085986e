// Cooperative groups: blocks, tiles of up to a warp, converged lanes, and their reductions and scans.
#pragma once

namespace cooperative_groups {

// A block, or some lanes of one warp.
class thread_group {
 public:
  explicit thread_group(unsigned lanes = 0) : lanes(lanes) {}
  unsigned size() const { return lanes ? __popc(lanes) : blockDim.x * blockDim.y * blockDim.z; }
  unsigned num_threads() const { return size(); }
  unsigned thread_rank() const { return lanes ? __popc(lanes & ((1u << host::lane()) - 1)) : rank_in_block(); }
  void sync(int line = __builtin_LINE()) const { lanes ? __syncwarp(lanes) : void(host::barrier(line, false)); }

  static unsigned rank_in_block() { return (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x; }
  static unsigned tile_lanes(unsigned size) { return (~0u >> (32 - size)) << (host::lane() & -size); }

 protected:
  unsigned lanes;  // none for a block
};

struct thread_block : thread_group {
  static dim3 group_index() { return blockIdx; }
  static dim3 thread_index() { return threadIdx; }
  static dim3 group_dim() { return blockDim; }
  static dim3 dim_threads() { return blockDim; }
};

// The lanes of `lanes`, numbered in order.
struct coalesced_group : thread_group {
  using thread_group::thread_group;

  template <class Value>
  Value shfl(Value value, unsigned rank) const {
    unsigned left = lanes;
    for (rank %= size(); rank; --rank) left &= left - 1;
    return host::shuffle(lanes, value, __builtin_ctz(left));
  }
  template <class Value>
  Value shfl_down(Value value, unsigned delta) const {
    return shfl(value, thread_rank() + (thread_rank() + delta < size() ? delta : 0));
  }
  template <class Value>
  Value shfl_up(Value value, unsigned delta) const {
    return shfl(value, thread_rank() - (thread_rank() >= delta ? delta : 0));
  }
  int any(int vote) const { return __any_sync(lanes, vote); }
  int all(int vote) const { return __all_sync(lanes, vote); }
  unsigned ballot(int vote) const {
    const unsigned votes = __ballot_sync(lanes, vote);
    unsigned by_rank = 0;
    for (unsigned left = lanes, rank = 0; left; left &= left - 1, ++rank)
      by_rank |= unsigned((votes & left & -left) != 0) << rank;
    return by_rank;
  }
};

template <unsigned Size, class Parent = void>
class thread_block_tile : public coalesced_group {
  static_assert(Size <= 32, "a tile of more than 32 threads cannot run on the host");
  unsigned rank_in_parent, tiles_in_parent;

 public:
  thread_block_tile(unsigned rank, unsigned tiles)
      : coalesced_group(tile_lanes(Size)), rank_in_parent(rank), tiles_in_parent(tiles) {}
  template <class Other>
  thread_block_tile(const thread_block_tile<Size, Other>& tile)
      : thread_block_tile(tile.meta_group_rank(), tile.meta_group_size()) {}

  static constexpr unsigned size() { return Size; }
  static constexpr unsigned num_threads() { return Size; }
  static unsigned thread_rank() { return host::lane() % Size; }
  unsigned meta_group_rank() const { return rank_in_parent; }
  unsigned meta_group_size() const { return tiles_in_parent; }

  template <class Value>
  Value shfl(Value value, int rank) const { return __shfl_sync(lanes, value, rank, Size); }
  template <class Value>
  Value shfl_down(Value value, unsigned delta) const { return __shfl_down_sync(lanes, value, delta, Size); }
  template <class Value>
  Value shfl_up(Value value, unsigned delta) const { return __shfl_up_sync(lanes, value, delta, Size); }
  template <class Value>
  Value shfl_xor(Value value, unsigned flip) const { return __shfl_xor_sync(lanes, value, flip, Size); }
  template <class Value>
  unsigned match_any(Value value) const { return __match_any_sync(lanes, value) >> __builtin_ctz(lanes); }
};

struct grid_group {
  void sync() const;  // never defined: the host runs one block at a time
  static unsigned long long num_blocks() { return 1ull * gridDim.x * gridDim.y * gridDim.z; }
  static unsigned long long block_rank() {
    return (1ull * blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
  }
  static unsigned long long size() { return num_blocks() * thread_group().size(); }
  static unsigned long long num_threads() { return size(); }
  static unsigned long long thread_rank() {
    return block_rank() * thread_group().size() + thread_group::rank_in_block();
  }
  static dim3 block_index() { return blockIdx; }
  static dim3 dim_blocks() { return gridDim; }
  static dim3 group_dim() { return gridDim; }
};

inline thread_block this_thread_block() { return thread_block(); }
inline grid_group this_grid() { return {}; }
inline coalesced_group coalesced_threads() { return coalesced_group(__activemask()); }
inline thread_block_tile<1> this_thread() { return {0, 1}; }
inline void sync(const thread_group& group, int line = __builtin_LINE()) { group.sync(line); }

template <unsigned Size, class Parent>
thread_block_tile<Size, Parent> tiled_partition(const Parent& parent) {
  return {parent.thread_rank() / Size, (parent.size() + Size - 1) / Size};
}
inline thread_group tiled_partition(const thread_group&, unsigned size) {
  return thread_group(thread_group::tile_lanes(size));
}

#define GROUP_OPERATION(name, result) \
  template <class Value>              \
  struct name {                       \
    Value operator()(Value a, Value b) const { return result; } \
  };
GROUP_OPERATION(plus, a + b)
GROUP_OPERATION(less, b < a ? b : a)
GROUP_OPERATION(greater, a < b ? b : a)
GROUP_OPERATION(bit_and, a & b)
GROUP_OPERATION(bit_or, a | b)
GROUP_OPERATION(bit_xor, a ^ b)
#undef GROUP_OPERATION

// Order: lanes combine at distances Size / 2, ..., 2, 1.
template <unsigned Size, class Parent, class Value, class Operation>
Value reduce(const thread_block_tile<Size, Parent>& tile, Value value, Operation operation) {
  for (unsigned distance = Size / 2; distance > 0; distance /= 2)
    value = operation(value, tile.shfl_xor(value, distance));
  return value;
}

// Order: each lane takes in the one at distance 1, 2, 4, ... below it.
template <class Group, class Value, class Operation = plus<Value>>
Value inclusive_scan(const Group& group, Value value, Operation operation = {}) {
  for (unsigned distance = 1; distance < group.size(); distance *= 2) {
    const Value below = group.shfl_up(value, distance);
    if (distance <= group.thread_rank()) value = operation(value, below);
  }
  return value;
}

template <class Group, class Value, class Operation = plus<Value>>
Value exclusive_scan(const Group& group, Value value, Operation operation = {}) {
  const Value below = group.shfl_up(inclusive_scan(group, value, operation), 1);
  return group.thread_rank() ? below : Value();
}

template <class Value, class Operation>
Value reduce(const coalesced_group& group, Value value, Operation operation) {
  if constexpr (!std::is_integral_v<Value>) host::unmodelled("reduce over a coalesced_group");
  return group.shfl(inclusive_scan(group, value, operation), group.size() - 1);
}

}  // namespace cooperative_groups
