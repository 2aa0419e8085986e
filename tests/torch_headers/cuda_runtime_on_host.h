// What PyTorch's CUDA headers need beyond quick/cuda.h: launches, a few runtime calls, and names that are
// mentioned but never run. No arithmetic is defined here, except that exp and log are our kernels' own.
#pragma once
#include <cmath>
#include <cstring>
#include <limits>
#include <stdexcept>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include "quick/cuda.h"

// Out of line, so that the compiler cannot fuse their last product with the caller's sum.
__attribute__((noinline)) inline float host_exp(float x) { return expf(x); }
__attribute__((noinline)) inline double host_exp(double x) { return exp(x); }
inline float host_log(float x) { return logf(x); }
inline double host_log(double x) { return log(x); }
#undef expf
#undef logf
#undef rsqrtf
#undef exp
#undef log

// Forced inlining of some 250 kernels would take most of the build.
#undef __global__
#undef __forceinline__
#define __global__
#define __forceinline__ inline

// Left to build.py: these headers also say `extern __shared__`, which cannot be static.
#undef __shared__

#define C10_LAUNCH_BOUNDS_2(threads, blocks)
#define C10_CUDA_KERNEL_LAUNCH_CHECK()
#define AT_CUDA_CHECK(call) call

constexpr int warpSize = 32;
struct uint4 {
  unsigned x, y, z, w;
};
unsigned __activemask();
unsigned __ballot_sync(unsigned mask, int predicate);
void __syncwarp(unsigned mask);

using cudaStream_t = void*;
inline void cudaMemsetAsync(void* to, int byte, size_t count, cudaStream_t) { std::memset(to, byte, count); }

namespace thrust {
using std::get, std::pair, std::tuple, std::tuple_element;
}

namespace at::cuda {
struct DeviceProperties {
  int multiProcessorCount, maxThreadsPerMultiProcessor;
};
inline DeviceProperties* getCurrentDeviceProperties() {
  static DeviceProperties properties;
  return &properties;
}
inline int warp_size() { return warpSize; }
inline cudaStream_t getCurrentCUDAStream() { return nullptr; }
}  // namespace at::cuda

constexpr host::Word kStackBytes = 32 * 1024 + 320;
alignas(64) static char stacks[host::kMaxThreads * kStackBytes];

// build.py turns `kernel<<<grid, block, ...>>>(arguments)` into `launch([&] { kernel(arguments); }, grid, block, ...)`.
template <class Kernel>
void launch(Kernel kernel, dim3 grid, dim3 block, size_t = 0, cudaStream_t = nullptr) {
  const host::Launch shape{grid.x, grid.y, block.x, block.y, reinterpret_cast<host::Word>(stacks), kStackBytes, false};
  const auto run = [](const void* erased) { (*static_cast<const Kernel*>(erased))(); };
  if (host::run_grid(shape, run, &kernel) != host::kDone) throw std::runtime_error("a barrier or shuffle was not met");
}

#include <c10/util/BFloat16.h>
#include <c10/util/Exception.h>
#include <c10/util/Half.h>

template <class T>
using AccumulatorOf = std::conditional_t<std::is_same_v<T, double>, double, float>;

template <class Body>
void with_dtype(std::string_view dtype, Body body) {
  if (dtype == "float16") body(c10::Half());
  else if (dtype == "bfloat16") body(c10::BFloat16());
  else if (dtype == "float32") body(float());
  else if (dtype == "float64") body(double());
  else throw std::invalid_argument("no kernel for " + std::string(dtype));
}

// An entry point returns null, or what went wrong: an exception must not unwind into Python.
#define ENTRY extern "C" __attribute__((visibility("default"))) const char*

template <class Body>
const char* error_of(Body body) {
  static std::string message;
  try {
    body();
    return nullptr;
  } catch (const std::exception& error) {
    return (message = error.what()).c_str();
  }
}
