// One thread a value. Each case of `unset` reads the one variable on its line too early. `all_set` reads none so.
#include <cuda_fp16.h>

struct Plain { float top, sum; };
struct Partly { float top = -INFINITY, sum; };
struct Padded { char tag; float value; };
struct Built {
  float given, assigned, preset = 1, forgotten;  // forgotten
  __device__ Built(float x) : given{x} { assigned = x; }
  __device__ Built(float x, float y) : Built(x) { forgotten = y; }
};
template <class T, int kSize> struct Pack { T items[kSize]; };
template <int kA, int kB, int kC> constexpr int total() { return kA + kB + kC; }

template <class T>
__device__ T largest_of(const T* x, int n) {
  T best;  // best
  for (int i = 0; i < n; ++i) best = fmaxf(best, x[i]);
  return best;
}

struct Summer {
  int count;
  __device__ float operator()(const float* x) const {
    double wide;  // wide
    for (int i = 0; i < count; ++i) wide += x[i];
    return wide;
  }
};

__global__ void unset(float* out, const float* x, int n, int which) {
  const int t = threadIdx.x;
  if (which == 0) {
    float sum;  // sum
    for (int i = 0; i < n; ++i) sum += x[i];
    out[t] = sum;
  }
  if (which == 1) out[t] = largest_of(x, n);
  if (which == 2) {
    float fine[4], kept[4];  // kept
    for (int i = 0; i < n; ++i) fine[i] = kept[i] = x[i];
    out[t] = fminf(kept[3], fine[t % n]);
  }
  if (which == 3) {
    float low = 0, value, high = 1;  // value
    if (t < n) value = x[t];
    out[t] = __shfl_xor_sync(~0u, value, 4) * low + high;
  }
  if (which == 4) {
    Plain plain;  // plain
    plain.top = x[0];
    out[t] = plain.top + plain.sum;
  }
  if (which == 5) {
    Partly partly[2];  // partly
    out[t] = fmaxf(partly[1].top, x[0]) + partly[1].sum;
  }
  if (which == 6) {
    Pack<__half, 2> pack;  // pack
    pack.items[0] = x[0];
    out[t] = __hmax(pack.items[0], pack.items[1]);
  }
  if (which == 7) {
    bool found;  // found
    for (int i = 0; i < n; ++i)
      if (x[i] < 0) found = true;
    out[t] = !found;
  }
  if (which == 8)
    for (unsigned i; i < n; ++i) out[t] += x[i];  // i
  if (which == 9) out[t] = Summer{n}(x);
  if (which == 10)
    out[t] = [&] {
      union { float real; short halves[2]; } bits;  // bits
      bits.halves[0] = 0;
      return bits.real;
    }();
  if (which == 13) out[t] = fmaxf(Built(x[0]).forgotten, x[1]);
  switch (which) {
    case 11:
      decltype(+x[0]) in_a_case;  // in_a_case
      out[t] = in_a_case;
      break;
    case 12:
      float tile[2][2];  // tile
      tile[0][t % 2] = 1;
      out[t] = tile[t % 2][0];
  }
}

struct Sink {
  __device__ void operator<<(int) {}
};

__device__ float twice(float x, float* copy) { return *copy = x, 2 * x; }

__global__ void all_set(float* out, Padded* records, const float* x, int n) {
  const int t = threadIdx.x;
  float kept[8], a, b = twice(x[0], &a), c;
  int size = total<1, 2, 3>(), j, *none;
  const float* first;
  struct Inner { float one, two; };
  Inner inner;
  Partly partly;
  Padded padded;
  for (j = 0; j < n; ++j) kept[j] = x[j];
  if (n > 2) c = 1;
  else c = 2, j = 0;
  first = x, inner.one = n > 9 ? a : a * b;
  int sizes[] = {n * size, j, size};  // these two only look like declarations
  Sink sink;
  sink << size;
  float ignored;
  if (t < n) ignored = x[t];
  const float shuffled = __shfl_xor_sync(~0u, ignored, 4);
  const Built built(1, -3);
  c += built.given + built.assigned + built.preset + built.forgotten;
  padded.tag = 1, padded.value = c;
  records[t] = padded;
  out[t] = kept[t % n] + inner.one + c + size + (sizes[2] - size) + *first + fmaxf(partly.top, -1) + (t < 0 ? shuffled : 0);
}
