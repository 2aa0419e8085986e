// expf for loops. GCC vectorises its table look-ups badly, but it will call vector variants that are written out
// under the names of x86-64's vector function ABI. They give the same bits at a third to a half of the cost.
#pragma once
#include "math/functions.h"

#if defined(__AVX2__) && defined(__FMA__) && !defined(__clang__) && !defined(ZEROULP_PORTABLE)

namespace host::math {

typedef float Floats4 __attribute__((vector_size(16)));
typedef float Floats8 __attribute__((vector_size(32)));
typedef int Ints4 __attribute__((vector_size(16)));
typedef int Ints8 __attribute__((vector_size(32)));

// immintrin.h has these too, and would double the time of a build.
HOST_INLINE Floats4 fused(Floats4 a, float b, Floats4 c) { return __builtin_ia32_vfmaddps(a, b - Floats4{}, c); }
HOST_INLINE Floats8 fused(Floats8 a, float b, Floats8 c) { return __builtin_ia32_vfmaddps256(a, b - Floats8{}, c); }
HOST_INLINE Floats4 rounded_down(Floats4 x) { return __builtin_ia32_roundps(x, 9); }
HOST_INLINE Floats8 rounded_down(Floats8 x) { return __builtin_ia32_roundps256(x, 9); }
HOST_INLINE bool any_negative(Ints4 x) { return __builtin_ia32_movmskps(Floats4(x)); }
HOST_INLINE bool any_negative(Ints8 x) { return __builtin_ia32_movmskps256(Floats8(x)); }
HOST_INLINE Ints4 gather(const int* from, Ints4 at) { return __builtin_ia32_gathersiv4si(at, from, at, at | -1, 4); }
HOST_INLINE Ints8 gather(const int* from, Ints8 at) { return __builtin_ia32_gathersiv8si(at, from, at, at | -1, 4); }

// A row of the unit's table in two words. The linear coefficient is less 2^15, so that its product fits 32 bits.
struct PackedEx2 {
  int constant[64], linear_and_quadratic[64];
  constexpr PackedEx2() : constant(), linear_and_quadratic() {
    for (int row = 0; row < 64; ++row) {
      constant[row] = sfu::kEx2[row].constant;
      linear_and_quadratic[row] = (sfu::kEx2[row].linear - 32768) * 65536 + sfu::kEx2[row].quadratic;
    }
  }
};
constexpr PackedEx2 kPacked;

template <class Ints>
HOST_INLINE Ints ex2_significands(Ints fraction) {
  const Ints row = fraction >> 17 & 63, t = fraction & 0x1ffff;
  Ints square = (t >> 9) * (t >> 9) >> 1;
#pragma GCC unroll 7
  for (int bit = 10; bit < 17; ++bit) square += (t << (31 - bit) >> 31) & (t & 511) >> (18 - bit);
  const Ints packed = gather(kPacked.linear_and_quadratic, row);
  const Ints low = (packed >> 16) * t + (packed & 0xffff) * square + 30690;
  return (gather(kPacked.constant, row) + 4 * t + (low >> 13)) >> 2;
}

template <class Floats>
__attribute__((noinline)) Floats expf_of_each(Floats x) {
  for (unsigned lane = 0; lane < sizeof x / sizeof(float); ++lane) x[lane] = expf_of_any(x[lane]);
  return x;
}

// The short path of expf, where it serves every lane.
template <class Ints, class Floats>
HOST_INLINE Floats expf_of_lanes(Floats x) {
  const Floats share = fused(x, as_float(0x3BBB989D), Floats{} + 0.5f), level = rounded_down(252 * share);
  const Floats rest = fused(x, as_float(0x32A57060), fused(x, kLog2e, 126 - level));
  const Floats above_level = fused(share, 252, -level), size = Floats(Ints(x) & 0x7fffffff);
  const Ints usual = (size < 87.0f) & (rest < 1) & ~(Ints(rest) | Ints(above_level)), vanishes = x < -104.0f;
  if (__builtin_expect(any_negative(~(usual | vanishes)), 0)) return expf_of_each(x);
  const Ints significand = ex2_significands(__builtin_convertvector(rest * 0x1p23f, Ints));
  return Floats((significand + (__builtin_convertvector(level, Ints) << 23)) & ~vanishes);
}

extern "C" {
// Defined under another name, or the compiler would generate the variants itself.
__attribute__((simd("notinbranch"), const, nothrow, leaf, visibility("hidden"))) float expf_in_loop(float);
float scalar_variant(float x) asm("expf_in_loop");
float scalar_variant(float x) { return expf(x); }
Floats4 _ZGVbN4v_expf_in_loop(Floats4 x) { return expf_of_lanes<Ints4>(x); }
Floats8 _ZGVdN8v_expf_in_loop(Floats8 x) { return expf_of_lanes<Ints8>(x); }
Floats8 _ZGVcN8v_expf_in_loop(Floats8 x) { return _ZGVdN8v_expf_in_loop(x); }
#ifdef __AVX512F__
typedef float Floats16 __attribute__((vector_size(64)));
Floats16 _ZGVeN16v_expf_in_loop(Floats16 x) {
  Floats8* halves = reinterpret_cast<Floats8*>(&x);
  for (int half = 0; half < 2; ++half) halves[half] = _ZGVdN8v_expf_in_loop(halves[half]);
  return x;
}
#endif
}

}  // namespace host::math

#else

namespace host::math {
HOST_INLINE float expf_in_loop(float x) { return expf(x); }
}  // namespace host::math

#endif
