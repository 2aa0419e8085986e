// CUDA's shuffles, for both schedulers. Each defines host::lane() and host::shuffle(mask, value, source lane) first.
#pragma once

// A warp is cut into segments of `width` lanes. A source past the segment's end means the lane itself.
template <class Value>
Value __shfl_sync(unsigned mask, Value value, int source, int width = 32) {
  return host::shuffle(mask, value, (host::lane() & -width) + (source & (width - 1)));
}
template <class Value>
Value __shfl_down_sync(unsigned mask, Value value, unsigned delta, int width = 32) {
  const int lane = host::lane(), source = lane + (delta & 31);
  return host::shuffle(mask, value, source < (lane & -width) + width ? source : lane);
}
template <class Value>
Value __shfl_up_sync(unsigned mask, Value value, unsigned delta, int width = 32) {
  const int lane = host::lane(), source = lane - int(delta & 31);
  return host::shuffle(mask, value, source >= (lane & -width) ? source : lane);
}
template <class Value>
Value __shfl_xor_sync(unsigned mask, Value value, int flip, int width = 32) {
  const int lane = host::lane(), source = lane ^ (flip & 31);
  return host::shuffle(mask, value, source < (lane & -width) + width ? source : lane);
}
