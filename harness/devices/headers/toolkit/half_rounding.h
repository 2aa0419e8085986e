// How a value becomes a half or a bfloat16: once, whatever its type, and keeping subnormals even under --ftz.
#pragma once

struct __half_raw { unsigned short x; };
struct __nv_bfloat16_raw { unsigned short x; };
struct alignas(4) __half2_raw { unsigned short x, y; };
struct alignas(4) __nv_bfloat162_raw { unsigned short x, y; };

namespace host {

constexpr unsigned short kHalfNan = 0x7fff;  // a card's, in both formats

// These three round to odd, so that a second rounding to a half gives what one rounding would.
inline float sticky_float(double value) {
  const float rounded = value;
  if (rounded == value || value != value) return rounded;
  return as_float((as_int(rounded) - (__builtin_fabs(rounded) > __builtin_fabs(value))) | 1);
}

inline double sticky_sum(double a, double b) {
  const double sum = a + b, of_b = sum - a, error = (a - (sum - of_b)) + (b - of_b);  // Knuth's two-sum
  if (error == 0 || error != error) return sum;
  return bits_as<double>((bits_as<Word>(sum) - ((error < 0) != (sum < 0))) | 1);
}

template <class Integer>
double sticky_double(Integer value) {
  if constexpr (sizeof value < 8) return value;
  else return sticky_sum(double(value >> 32) * 0x1p32, double(value & 0xffffffff));
}

inline unsigned short half_bits(__half_raw, float value) { return value != value ? kHalfNan : to_half(value); }
inline unsigned short half_bits(__half_raw raw, double value) { return half_bits(raw, sticky_float(value)); }
inline unsigned short half_bits(__nv_bfloat16_raw, float value) { return to_bfloat16(value); }
inline unsigned short half_bits(__nv_bfloat16_raw, double value) {
  if (!(__builtin_fabs(value) < 0x1p-126)) return to_bfloat16(sticky_float(value));
  return (bits_as<Word>(value) >> 48 & 0x8000) | int(__builtin_rint(__builtin_fabs(value) * 0x1p133));
}

inline float widened(__half_raw raw) { return (raw.x & 0x7fff) > 0x7c00 ? as_float(0x7fffffff) : from_half(raw.x); }
inline float widened(__nv_bfloat16_raw raw) { return from_bfloat16(raw.x); }
inline double exactly(__half_raw raw) { return from_half(raw.x); }
inline double exactly(__nv_bfloat16_raw raw) {
  return raw.x & 0x7f80 ? from_bfloat16(raw.x) : (raw.x & 0x7f) * (raw.x >> 15 ? -0x1p-133 : 0x1p-133);
}

enum class Rounding { rn, rz, rd, ru };

template <class Raw>
Raw rounded(double value, Rounding mode) {
  Raw raw{half_bits(Raw(), value)};
  if (mode == Rounding::rn || value != value || exactly(raw) == value) return raw;
  const bool went_outwards = __builtin_fabs(exactly(raw)) > __builtin_fabs(value);
  raw.x += (mode == (value > 0 ? Rounding::ru : Rounding::rd)) - went_outwards;
  return raw;
}

inline double whole(double value, Rounding mode) {
  if (mode == Rounding::rn) return __builtin_rint(value);
  if (mode == Rounding::rz) return __builtin_trunc(value);
  return mode == Rounding::rd ? __builtin_floor(value) : __builtin_ceil(value);
}

inline double within_0_and_1(double value) { return value > 0 ? (value < 1 ? value : 1) : 0; }

}  // namespace host
