// CUDA's exp, log and rsqrt, bit for bit as CUDA 12 and 13 compile them. Build with -ffp-contract=off.
// The constants are those in listings that others published: NVIDIA's CUTLASS (expf), OpenJDK's HAT (logf, exp
// and log) and danielreuter/verity (the rest). tests/devices/test_math.py holds them to results recorded on cards.
#pragma once
#include "math/sfu.h"

namespace host::math {

using sfu::kInfinity, sfu::kSmallestNormal, sfu::not_a_number;
using Bits = unsigned long long;

constexpr float kLog2e = 0x1.715476p+0f, kLn2 = 0x1.62e43p-1f;
constexpr double kLn2High = 0x1.62e42fefa39efp-1, kLn2Low = 0x1.abc9e3b39803fp-56;

HOST_INLINE float fused(float a, float b, float c) { return __builtin_fmaf(a, b, c); }
HOST_INLINE double fused(double a, double b, double c) { return __builtin_fma(a, b, c); }
HOST_INLINE double as_double(Bits bits) { return bits_as<double>(bits); }

// The coefficients are bit patterns, the highest power's first.
template <class Real, class Word, class... Words>
HOST_INLINE Real horner(Real x, Word first, Words... others) {
  Real sum = bits_as<Real>(first);
  ((sum = fused(sum, x, bits_as<Real>(others))), ...);
  return sum;
}

// exp(x) = 2^rest * 2^(level - 126), where the level is x's place on a scale from 0 to 252.
HOST_INLINE float share_of_scale(float x) { return fused(x, as_float(0x3BBB989D), 0.5f); }
HOST_INLINE float rest_at(int level, float x) {
  return fused(x, as_float(0x32A57060), fused(x, kLog2e, float(126 - level)));
}

__attribute__((noinline)) inline float expf_of_any(float x) {
  if (x != x) return not_a_number();
  if (x < -104) return 0.0f;  // the product below would give this too, but underflow is very slow
  const float share = share_of_scale(x);
  const int level = share < 0 ? 0 : share > 1 ? 252 : int(252.0 * share);
  return sfu::ex2(rest_at(level, x)) * as_float((level + 1) << 23);
}

// Nearly always the rest lies in [0, 1) and the result is normal, which takes half the work.
HOST_INLINE float expf(float x) {
  if (__builtin_expect(!(__builtin_fabsf(x) < 87), 0)) return expf_of_any(x);
  const int level = int(252.0 * share_of_scale(x));
  const float rest = rest_at(level, x);
  if (__builtin_expect(bits_as<unsigned>(rest) >= bits_as<unsigned>(1.0f), 0)) return expf_of_any(x);
  return as_float(sfu::ex2_significand(int(rest * 0x1p23f)) + (level << 23));
}

inline float exp2f(float x) {
  if (!(x < -126.0f)) return sfu::ex2(x);
  const float root = sfu::ex2(x / 2);
  return root * root;
}

inline float rsqrtf(float x) {
  if (!(__builtin_fabsf(x) < kSmallestNormal)) return sfu::rsq(x);
  return x < 0 ? not_a_number() : sfu::rsq(x * 0x1p24f) * 0x1p12f;
}

// x = (1 + offset) * 2^exponent, where 1 + offset is at least the float with the bits `least`.
struct Reduced {
  float offset, exponent;

  Reduced(float x, int least) {
    const bool subnormal = x < kSmallestNormal;
    const int bits = as_int(subnormal ? x * 0x1p23f : x), shift = (bits - least) >> 23;
    offset = as_float(bits - shift * (1 << 23)) - 1;
    exponent = float(shift - 23 * subnormal);
  }
};

inline bool has_finite_log(float x) { return x > 0 && x < kInfinity; }
inline float special_log(float x) { return x == 0 ? -kInfinity : x > 0 ? x : not_a_number(); }

inline float logf(float x) {
  if (!has_finite_log(x)) return special_log(x);
  const auto [f, exponent] = Reduced(x, 0x3F2AAAAB);
  const float series = horner(f, 0xBE055027, 0x3E1039F6, 0xBDF8CDCC, 0x3E0F2955, 0xBE2AD8B9, 0x3E4CED0B, 0xBE7FFF22,
                              0x3EAAAA78, 0xBF000000);
  return fused(exponent, kLn2, fused(f * series, f, f));
}

inline float log2f(float x) {
  if (!has_finite_log(x)) return special_log(x);
  const auto [f, exponent] = Reduced(x, 0x3F3504F3);
  const float series = horner(f, 0x3DC6B27F, 0xBE2C7F30, 0x3E2FCF2A, 0xBE374E43, 0x3E520BF4, 0xBE763C8B, 0x3E93BF99,
                              0xBEB8AA49, 0x3EF6384A, 0xBF38AA3B);
  return exponent + fused(f, kLog2e, f * (f * series));
}

HOST_INLINE double exp(double x) {
  constexpr double kShift = 0x1.8p52;  // adding it rounds to an integer, which then stands in the low bits
  const bool in_range = __builtin_fabs(x) < 745;
  const double argument = in_range ? x : 0;
  const double shifted = fused(argument, as_double(0x3FF71547652B82FE), kShift), n = shifted - kShift;
  const double series =
      horner(fused(n, -kLn2Low, fused(n, -kLn2High, argument)), 0x3E5ADE1569CE2BDF, 0x3E928AF3FCA213EA,
             0x3EC71DEE62401315, 0x3EFA01997C89EB71, 0x3F2A01A014761F65, 0x3F56C16C1852B7AF, 0x3F81111111122322,
             0x3FA55555555502A1, 0x3FC5555555555511, 0x3FE000000000000B, 1.0, 1.0);
  // 2^n in two factors, so that a subnormal result is rounded once.
  const Bits biased = bits_as<Bits>(shifted) - bits_as<Bits>(kShift) + 2046, half = biased / 2;
  const double result = series * as_double(half << 52) * as_double((biased - half) << 52);
  return in_range ? result : x < 0 ? 0 : x + __builtin_inf();
}

// The unit's reciprocal of a double reads and gives only the upper word: 20 bits of fraction.
inline double rough_reciprocal(double x) {
  const auto upper_word = [](double value) { return as_double(bits_as<Bits>(value) >> 32 << 32); };
  return upper_word(sfu::rcp(float(upper_word(x))));
}

inline double log(double x) {
  if (x != x || x == __builtin_inf()) return x + x;
  if (x <= 0) return x == 0 ? -__builtin_inf() : as_double(0xFFF8000000000000);
  const bool subnormal = x < 0x1p-1022;
  const Bits bits = bits_as<Bits>(subnormal ? x * 0x1p54 : x), in_one_to_two = bits << 12 >> 12 | Bits(1023) << 52;
  const bool halved = in_one_to_two >> 32 >= 0x3FF6A09F;
  const double m = as_double(in_one_to_two - (Bits(halved) << 52));
  const double k = int(bits >> 52) - 1023 - 54 * subnormal + halved;

  // log m = 2 atanh(q / 2), with q = 2 (m - 1) / (m + 1).
  const double f = m - 1, rough = rough_reciprocal(m + 1), error = fused(-(m + 1), rough, 1.0);
  const double reciprocal = fused(fused(error, error, error), rough, rough);
  const double q = fused(f, reciprocal, f * reciprocal), square = q * q;
  const double series = horner(square, 0x3EB1380B3AE80F1E, 0x3ED0EE258B7A8B04, 0x3EF3B2669F02676F, 0x3F1745CBA9AB0956,
                               0x3F3C71C72D1B5154, 0x3F624924923BE72D, 0x3F8999999999A3C4, 0x3FB5555555555554);
  const double low = fused(square * series, q, reciprocal * fused(-q, f, 2 * (f - q))), high = fused(k, kLn2High, q);
  return high + fused(k, kLn2Low, low - (fused(-k, kLn2High, high) - q));
}

// The fast forms follow published descriptions. No card's result for a whole form is public.
inline float fast_expf(float x) { return exp2f(x * kLog2e); }
inline float fast_log2f(float x) {
  return __builtin_fabsf(x) < kSmallestNormal ? sfu::lg2(x * 0x1p24f) - 24 : sfu::lg2(x);
}
inline float fast_logf(float x) { return fast_log2f(x) * kLn2; }
inline float fast_divide(float a, float b) {
  const float scale = __builtin_fabsf(b) < kSmallestNormal ? 0x1p24f : 1.0f;
  return a * scale * sfu::rcp(b * scale);
}
inline float triton_divide(float a, float b) {
  return __builtin_fabsf(b) > 0x1p126f ? fast_divide(a / 4, b / 4) : fast_divide(a, b);
}

}  // namespace host::math
