// NVIDIA's special function unit, bit for bit: a table of quadratics, evaluated in integers.
// A subnormal argument counts as zero, and a result below 2^-126 becomes one.
#pragma once
#include "bits.h"
#include "math/sfu_tables.h"

namespace host::sfu {

constexpr int kFraction = (1 << 23) - 1;
constexpr float kInfinity = __builtin_inff(), kSmallestNormal = 0x1p-126f;

HOST_INLINE float not_a_number() { return as_float(0x7fffffff); }

// The squarer drops every product of two bits that is worth less than 2^18. Of a 17-bit offset that keeps all
// products among the upper 8 bits, none among the lower 9, and some between bits 10 to 16 and bits 2 to 8.
struct CrossProducts {
  unsigned char sums[128 * 128];
  CrossProducts() : sums() {
    for (int upper = 0; upper < 128; ++upper)
      for (int bit = 0; bit < 7; ++bit)
        if (upper >> bit & 1)
          for (int lower = 0; lower < 128; ++lower) sums[upper * 128 + lower] += lower >> (6 - bit);
  }
};
static const CrossProducts kCross;

HOST_INLINE int square(int t) { return ((t >> 9) * (t >> 9) >> 1) + kCross.sums[(t >> 10 << 7) + (t >> 2 & 127)]; }

// 2^(fraction / 2^23), times 2^23.
HOST_INLINE int ex2_significand(int fraction) {
  const Row row = kEx2[fraction >> 17];
  const long long t = fraction & 0x1ffff;
  return (row.constant * 8192LL + row.linear * t + row.quadratic * square(t) + 30690) >> 15;
}

inline float ex2(float x) {
  if (x != x) return not_a_number();
  if (x >= 128 || x < -126) return x > 0 ? kInfinity : 0.0f;
  const int magnitude = int(__builtin_fabsf(x) * 0x1p23f);
  const int fixed = x < 0 ? ~magnitude + ((magnitude & kFraction) == 0) : magnitude;
  return as_float(ex2_significand(fixed & kFraction) + (((fixed >> 23) + 126) << 23));
}

HOST_INLINE int exponent_of(float x) { return (as_int(x) >> 23 & 255) - 127; }

// significand * 2^exponent, for a significand that a float holds exactly.
inline float scaled(long long significand, int exponent) {
  const int bits = as_int(float(significand));
  return (bits >> 23) + exponent <= 0 ? 0.0f : as_float(bits + exponent * (1 << 23));
}

inline float rcp(float x) {
  const float size = __builtin_fabsf(x);
  if (x != x) return not_a_number();
  if (size < kSmallestNormal || size == kInfinity) return __builtin_copysignf(size < 1 ? kInfinity : 0.0f, x);
  const int fraction = as_int(x) & kFraction;
  const Row row = kRcp[fraction >> 16];
  const long long t = fraction & 0xffff;
  const long long sum = row.constant * 8192LL + row.linear * t + row.quadratic * square(2 * t) + 18407;
  return __builtin_copysignf(scaled(sum >> 15, -24 - exponent_of(x)), x);
}

inline float rsq(float x) {
  if (__builtin_fabsf(x) < kSmallestNormal) return __builtin_copysignf(kInfinity, x);
  if (!(x > 0)) return not_a_number();
  if (x == kInfinity) return 0.0f;
  const int exponent = exponent_of(x), place = (as_int(x) & kFraction) + ((exponent & 1) << 23);
  const Row row = kRsq[place >> 17];
  const long long t = place & 0x1ffff;
  const long long sum = row.constant * 16384LL + row.linear * t + 4LL * row.quadratic * square(t) + 32767;
  return scaled(place ? sum >> 16 : 1 << 24, -24 - (exponent >> 1));
}

inline float lg2(float x) {
  if (__builtin_fabsf(x) < kSmallestNormal) return -kInfinity;
  if (!(x > 0)) return not_a_number();
  if (x == kInfinity) return x;
  if (x == 1) return 0.0f;
  const int fraction = as_int(x) & kFraction;
  const Row row = kLg2[fraction >> 17];
  const long long t = fraction & 0x1ffff;
  const long long sum = row.constant * 4096LL + row.linear * t + 2LL * row.quadratic * square(t) + 13125;
  const long long fixed = (sum >> 2) + exponent_of(x) * (1LL << 36), magnitude = fixed < 0 ? ~fixed : fixed;
  const int dropped = magnitude >> 24 ? 40 - __builtin_clzll(magnitude) : 0;  // cut to 24 bits, not rounded
  const float size = float(magnitude >> dropped << dropped) * 0x1p-36f;
  return fixed < 0 ? -size : size;
}

}  // namespace host::sfu
