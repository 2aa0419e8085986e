// cuda_fp16.h and cuda_bf16.h. An operation on halves works in a wider type and rounds once.
#pragma once

struct __half_raw { unsigned short x; };
struct __nv_bfloat16_raw { unsigned short x; };
struct alignas(4) __half2_raw { unsigned short x, y; };
struct alignas(4) __nv_bfloat162_raw { unsigned short x, y; };

namespace host {

// Rounds to odd, so that a second rounding to a half gives what one rounding would.
inline float sticky_float(double value) {
  const float rounded = value;
  if (rounded == value || value != value) return rounded;
  return as_float((as_int(rounded) - (__builtin_fabs(rounded) > __builtin_fabs(value))) | 1);
}

inline unsigned short half_bits(__half_raw, float value) { return to_half(value); }
inline unsigned short half_bits(__nv_bfloat16_raw, float value) { return to_bfloat16(value); }
inline float widened(__half_raw raw) { return from_half(raw.x); }
inline float widened(__nv_bfloat16_raw raw) { return from_bfloat16(raw.x); }

}  // namespace host

#define HALF_OPERATOR(Half, sign, function)                                                        \
  template <class H, std::enable_if_t<std::is_same_v<H, Half>, int> = 0>                           \
  Half operator sign(const H& a, const H& b) { return function(a, b); }                            \
  template <class H, std::enable_if_t<std::is_same_v<H, Half>, int> = 0>                           \
  Half& operator sign##=(H& a, const host::Exactly<H>& b) { return a = function(a, b); }
#define HALF_OPERATORS(Half, suffix)                                                               \
  HALF_OPERATOR(Half, +, __hadd##suffix) HALF_OPERATOR(Half, -, __hsub##suffix)                    \
  HALF_OPERATOR(Half, *, __hmul##suffix) HALF_OPERATOR(Half, /, host::divided)                     \
  template <class H, std::enable_if_t<std::is_same_v<H, Half>, int> = 0>                           \
  Half operator-(const H& a) { return __hneg##suffix(a); }
#define HALF_COMPARISON(Half, Pair, name, sign)                                                    \
  inline bool __h##name(Half a, Half b) { return float(a) sign float(b); }                         \
  inline Pair __h##name##2(Pair a, Pair b) { return {__h##name(a.x, b.x), __h##name(a.y, b.y)}; }  \
  inline bool __hb##name##2(Pair a, Pair b) { return __h##name(a.x, b.x) && __h##name(a.y, b.y); }
#define HALF_UNARY(Half, Pair, one, two, result)                                                   \
  inline Half one(Half a) { const float x = a; return result; }                                    \
  inline Pair two(Pair a) { return {one(a.x), one(a.y)}; }
#define HALF_BINARY(Half, Pair, one, two, result)                                                  \
  inline Half one(Half first, Half second) { const float a = first, b = second; return result; }   \
  inline Pair two(Pair a, Pair b) { return {one(a.x, b.x), one(a.y, b.y)}; }
#define HALF_INTEGER(Half, word, name, Integer)                                                    \
  inline Half __##name##2##word##_rn(Integer a) { return a; }                                      \
  inline Integer __##word##2##name##_rn(Half a) { return host::saturated<Integer>(rintf(a)); }     \
  inline Integer __##word##2##name##_rz(Half a) { return host::saturated<Integer>(truncf(a)); }
#define HALF_UNMODELLED(Half, Pair, name, result) \
  HALF_UNARY(Half, Pair, h##name, h2##name, host::approximately<double>("h" #name, result))

// `word` is the type's name inside the names of its conversions.
#define HALF_TYPE(Half, Pair, word)                                                                \
  struct Half {                                                                                    \
    unsigned short __x;                                                                            \
    Half() = default;                                                                              \
    constexpr Half(Half##_raw raw) : __x(raw.x) {}                                                 \
    Half(float value) : __x(host::half_bits(Half##_raw(), value)) {}                               \
    Half(double value) : Half(host::sticky_float(value)) {}                                        \
    template <class Integer, std::enable_if_t<std::is_integral_v<Integer>, int> = 0>               \
    Half(Integer value) : Half(double(value)) {}                                                   \
    template <class H, std::enable_if_t<std::is_same_v<H, Half>, int> = 0>                         \
    Half(const volatile H& other) : __x(other.__x) {}                                              \
    template <class = void>                                                                        \
    void operator=(const Half& other) volatile { __x = other.__x; }                                \
    operator float() const { return host::widened(Half##_raw{__x}); }                              \
    operator float() const volatile { return host::widened(Half##_raw{__x}); }                     \
    operator Half##_raw() const { return {__x}; }                                                  \
  };                                                                                               \
  struct alignas(4) Pair {                                                                         \
    Half x, y;                                                                                     \
    Pair() = default;                                                                              \
    constexpr Pair(const Half& x, const Half& y) : x(x), y(y) {}                                   \
    constexpr Pair(Pair##_raw raw) : x(Half##_raw{raw.x}), y(Half##_raw{raw.y}) {}                 \
    operator Pair##_raw() const { return {x.__x, y.__x}; }                                         \
  };                                                                                               \
  inline float __##word##2float(Half a) { return a; }                                              \
  inline Half __float2##word(float a) { return a; }                                                \
  inline Half __float2##word##_rn(float a) { return a; }                                           \
  inline Half __float2##word##_rz(float a) {                                                       \
    const Half nearest = a;                                                                        \
    return Half##_raw{static_cast<unsigned short>(nearest.__x - (fabsf(nearest) > fabsf(a)))};     \
  }                                                                                                \
  inline Half __double2##word(double a) { return a; }                                              \
  HALF_INTEGER(Half, word, short, short) HALF_INTEGER(Half, word, ushort, unsigned short)          \
  HALF_INTEGER(Half, word, int, int) HALF_INTEGER(Half, word, uint, unsigned)                      \
  HALF_INTEGER(Half, word, ll, long long) HALF_INTEGER(Half, word, ull, unsigned long long)        \
  inline unsigned short __##word##_as_ushort(Half a) { return a.__x; }                             \
  inline short __##word##_as_short(Half a) { return a.__x; }                                       \
  inline Half __ushort_as_##word(unsigned short bits) { return Half##_raw{bits}; }                 \
  inline Half __short_as_##word(short bits) { return __ushort_as_##word(bits); }                   \
  inline Pair make_##word##2(Half x, Half y) { return {x, y}; }                                    \
  inline Pair __halves2##word##2(Half x, Half y) { return {x, y}; }                                \
  inline Pair __floats2##word##2_rn(float x, float y) { return {x, y}; }                           \
  inline Pair __float2##word##2_rn(float a) { return {a, a}; }                                     \
  inline Pair __float22##word##2_rn(float2 a) { return {a.x, a.y}; }                               \
  inline Pair __##word##2##word##2(Half a) { return {a, a}; }                                      \
  inline float2 __##word##22float2(Pair a) { return {a.x, a.y}; }                                  \
  inline float __low2float(Pair a) { return a.x; }                                                 \
  inline float __high2float(Pair a) { return a.y; }                                                \
  inline Half __low2##word(Pair a) { return a.x; }                                                 \
  inline Half __high2##word(Pair a) { return a.y; }                                                \
  inline Pair __low2##word##2(Pair a) { return {a.x, a.x}; }                                       \
  inline Pair __high2##word##2(Pair a) { return {a.y, a.y}; }                                      \
  inline Pair __lows2##word##2(Pair a, Pair b) { return {a.x, b.x}; }                              \
  inline Pair __highs2##word##2(Pair a, Pair b) { return {a.y, b.y}; }                             \
  inline Pair __lowhigh2highlow(Pair a) { return {a.y, a.x}; }                                     \
  inline bool __hisnan(Half a) { return __builtin_isnan(float(a)); }                               \
  inline int __hisinf(Half a) { return __builtin_isinf(float(a)) ? (float(a) > 0 ? 1 : -1) : 0; }  \
  inline Half __hfma(Half a, Half b, Half c) { return double(a) * double(b) + double(c); }         \
  inline Pair __hfma2(Pair a, Pair b, Pair c) { return {__hfma(a.x, b.x, c.x), __hfma(a.y, b.y, c.y)}; } \
  HALF_BINARY(Half, Pair, __hadd_rn, __hadd2_rn, a + b)                                            \
  HALF_BINARY(Half, Pair, __hsub_rn, __hsub2_rn, a - b)                                            \
  HALF_BINARY(Half, Pair, __hmul_rn, __hmul2_rn, a * b)                                            \
  HALF_BINARY(Half, Pair, __hadd, __hadd2, host::half_summand(a) + host::half_summand(b))          \
  HALF_BINARY(Half, Pair, __hsub, __hsub2, host::half_summand(a) - host::half_summand(b))          \
  HALF_BINARY(Half, Pair, __hmul, __hmul2, (host::note_half_product(Half(a * b), double(a) * b), a * b)) \
  HALF_BINARY(Half, Pair, __hdiv, __h2div, host::approximately("__hdiv", a / b))                   \
  HALF_BINARY(Half, Pair, __hmax, __hmax2, fmaxf(a, b))                                            \
  HALF_BINARY(Half, Pair, __hmin, __hmin2, fminf(a, b))                                            \
  HALF_BINARY(Half, Pair, __hmax_nan, __hmax2_nan, a != a || b != b ? a + b : fmaxf(a, b))         \
  HALF_BINARY(Half, Pair, __hmin_nan, __hmin2_nan, a != a || b != b ? a + b : fminf(a, b))         \
  HALF_UNARY(Half, Pair, __hneg, __hneg2, -x) HALF_UNARY(Half, Pair, __habs, __habs2, fabsf(x))    \
  HALF_UNARY(Half, Pair, hfloor, h2floor, floorf(x)) HALF_UNARY(Half, Pair, hceil, h2ceil, ceilf(x)) \
  HALF_UNARY(Half, Pair, hrint, h2rint, rintf(x)) HALF_UNARY(Half, Pair, htrunc, h2trunc, truncf(x)) \
  HALF_UNMODELLED(Half, Pair, exp, __builtin_exp(x)) HALF_UNMODELLED(Half, Pair, exp2, __builtin_exp2(x)) \
  HALF_UNMODELLED(Half, Pair, log, __builtin_log(x)) HALF_UNMODELLED(Half, Pair, log2, __builtin_log2(x)) \
  HALF_UNMODELLED(Half, Pair, sin, __builtin_sin(x)) HALF_UNMODELLED(Half, Pair, cos, __builtin_cos(x)) \
  HALF_UNMODELLED(Half, Pair, tanh, __builtin_tanh(x)) HALF_UNMODELLED(Half, Pair, rcp, 1.0 / x)   \
  HALF_UNMODELLED(Half, Pair, sqrt, __builtin_sqrt(x)) HALF_UNMODELLED(Half, Pair, rsqrt, 1 / __builtin_sqrt(x)) \
  HALF_COMPARISON(Half, Pair, eq, ==) HALF_COMPARISON(Half, Pair, ne, !=) HALF_COMPARISON(Half, Pair, lt, <) \
  HALF_COMPARISON(Half, Pair, le, <=) HALF_COMPARISON(Half, Pair, gt, >) HALF_COMPARISON(Half, Pair, ge, >=) \
  namespace host {                                                                                 \
  inline Half divided(Half a, Half b) { return __hdiv(a, b); }                                     \
  inline Pair divided(Pair a, Pair b) { return __h2div(a, b); }                                    \
  }                                                                                                \
  HALF_OPERATORS(Half, ) HALF_OPERATORS(Pair, 2)

// The operators are templates, so that a file's own definitions of them win.
HALF_TYPE(__half, __half2, half)
HALF_TYPE(__nv_bfloat16, __nv_bfloat162, bfloat16)

using half = __half;
using half2 = __half2;
using nv_bfloat16 = __nv_bfloat16;
using nv_bfloat162 = __nv_bfloat162;

#define CUDART_INF_FP16 __ushort_as_half(0x7c00)
#define CUDART_MAX_NORMAL_FP16 __ushort_as_half(0x7bff)
#define CUDART_ZERO_FP16 __ushort_as_half(0)
#define CUDART_ONE_FP16 __ushort_as_half(0x3c00)
#define CUDART_INF_BF16 __ushort_as_bfloat16(0x7f80)
#define CUDART_MAX_NORMAL_BF16 __ushort_as_bfloat16(0x7f7f)
#define CUDART_ZERO_BF16 __ushort_as_bfloat16(0)
#define CUDART_ONE_BF16 __ushort_as_bfloat16(0x3f80)

// Templates may name the 8-bit floats. Their conversions are never defined, so a kernel that uses one does not link.
#define FP8_TYPE(name, Bits)     \
  struct name {                  \
    Bits __x;                    \
    name() = default;            \
    template <class From>        \
    explicit name(const From&);  \
    template <class To>          \
    explicit operator To() const; \
  };
FP8_TYPE(__nv_fp8_e4m3, uint8_t) FP8_TYPE(__nv_fp8x2_e4m3, uint16_t) FP8_TYPE(__nv_fp8x4_e4m3, uint32_t)
FP8_TYPE(__nv_fp8_e5m2, uint8_t) FP8_TYPE(__nv_fp8x2_e5m2, uint16_t) FP8_TYPE(__nv_fp8x4_e5m2, uint32_t)
