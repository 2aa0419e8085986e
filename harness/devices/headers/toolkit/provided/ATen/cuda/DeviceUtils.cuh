// The shuffles that PyTorch's header of this name gives an extension.
#pragma once

#define TORCH_SHUFFLE(name, function)                                               \
  template <class Value>                                                            \
  __device__ Value name(Value value, int lane, int width = 32, unsigned mask = ~0u) { \
    return function(mask, value, lane, width);                                      \
  }
TORCH_SHUFFLE(WARP_SHFL, __shfl_sync)
TORCH_SHUFFLE(WARP_SHFL_UP, __shfl_up_sync)
TORCH_SHUFFLE(WARP_SHFL_DOWN, __shfl_down_sync)
TORCH_SHUFFLE(WARP_SHFL_XOR, __shfl_xor_sync)
#undef TORCH_SHUFFLE

__device__ inline unsigned WARP_BALLOT(int vote, unsigned mask = ~0u) { return __ballot_sync(mask, vote); }
__device__ inline void WARP_SYNC(unsigned mask = ~0u) { __syncwarp(mask); }
