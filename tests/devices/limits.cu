// Kernels at the limits of what a card takes.
#include <c10/macros/Macros.h>

#ifndef BIASES
#define BIASES 384
#endif
#define THREADS (2 * 32)
#define BOUNDED(threads) __launch_bounds__(threads, 2)
constexpr int kWarps = 2;
template <int kLanes, int kCount> struct Shape { static constexpr int kThreads = kLanes * kCount; };

// Each of these allows 64 threads.
__global__ void __launch_bounds__(64) plain(float* out) { *out = 1; }
__launch_bounds__(THREADS, 1, 1) __global__ void first(float* out) { *out = 1; }
extern "C" __global__ BOUNDED(kWarps << 5) void by_macro(float* out) { *out = 1; }
__global__ void __attribute__((launch_bounds(64))) by_attribute(float* out) { *out = 1; }
C10_LAUNCH_BOUNDS_1(THREADS) __global__ void by_pytorch(float* out) { *out = 1; }
template <class T, int kCount>
__global__ void __launch_bounds__(Shape<32, kCount>::kThreads) by_template(T* out) { *out = 1; }
template <int kLimit> __global__ void __launch_bounds__(kLimit) by_prototype(float*);
template <int kThreads> __global__ void by_prototype(float* __restrict__ out) { *out = 1; }
__global__ void __launch_bounds__(32) overloaded(int* out) { *out = 1; }
__global__ void __launch_bounds__(64) overloaded(float* out) { *out = 1; }

template <int kFloats>
__device__ float staged(float x) {
  __shared__ float stage[kFloats];
  stage[threadIdx.x] = x;
  return stage[threadIdx.x];
}
__device__ float staged(int x) { return staged<9999>(float(x)); }  // no kernel reaches it

// 1,024 + kOwn + kCalled floats of static shared memory. The last are in a branch that is never taken.
__shared__ float outer[1024];
template <int kOwn, int kCalled>
__global__ void __launch_bounds__(32) shares(float* out) {
  __shared__ float own[kOwn], never_used[20000];
  extern __shared__ float dynamic[];
  own[0] = outer[0] = 1;
  *out = *out < 0 ? staged<kCalled>(dynamic[0]) + staged<kCalled>(1.0f) : own[0] * outer[0];
}

__constant__ float weights[16000] = {1}, biases[BIASES];
__global__ void constants(float* out) { *out = weights[threadIdx.x] + biases[threadIdx.x]; }

template <int kBytes> struct Bytes { char bytes[kBytes]; };
template <int kBytes> __global__ void takes(float* out, Bytes<kBytes> given) { *out = 1 + given.bytes[0]; }

template <int kFloats>
__global__ void keeps(float* out) {
  float kept[kFloats];
  for (int i = 0; i < kFloats; ++i) kept[i] = i + 1;
  *out = kept[int(*out)];
}
