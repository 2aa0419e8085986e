// cuda_fp16.h and cuda_bf16.h. An operation on halves works in a wider type and rounds once.
#pragma once
#include "half_rounding.h"

#define HALF_TEMPLATE(Half) template <class H, std::enable_if_t<std::is_same_v<H, Half>, int> = 0>
#define HALF_OPERATOR(Half, sign, function)                                                                    \
  HALF_TEMPLATE(Half) Half operator sign(const H& a, const H& b) { return function(a, b); }                    \
  HALF_TEMPLATE(Half) Half& operator sign##=(H& a, const host::Exactly<H>& b) { return a = function(a, b); }
#define HALF_STEP(Half, sign, function, one)                                                                   \
  HALF_TEMPLATE(Half) Half& operator sign(H& a) { return a = function(a, one); }                               \
  HALF_TEMPLATE(Half) Half operator sign(H& a, int) { return std::exchange(a, function(a, one)); }
#define HALF_OPERATORS(Half, suffix, one)                                                                      \
  HALF_OPERATOR(Half, +, __hadd##suffix) HALF_OPERATOR(Half, -, __hsub##suffix)                                \
  HALF_OPERATOR(Half, *, __hmul##suffix) HALF_OPERATOR(Half, /, __h##suffix##div)                              \
  HALF_STEP(Half, ++, __hadd##suffix, one) HALF_STEP(Half, --, __hsub##suffix, one)                            \
  HALF_TEMPLATE(Half) Half operator+(const H& a) { return a; }                                                 \
  HALF_TEMPLATE(Half) Half operator-(const H& a) { return __hneg##suffix(a); }

#define HALF_COMPARISON(Half, Pair, name, result)                                                              \
  inline bool __h##name(Half first, Half second) {                                                             \
    const double a = host::exactly(first), b = host::exactly(second);                                          \
    return result;                                                                                             \
  }                                                                                                            \
  inline Pair __h##name##2(Pair a, Pair b) { return {__h##name(a.x, b.x), __h##name(a.y, b.y)}; }              \
  inline bool __hb##name##2(Pair a, Pair b) { return __h##name(a.x, b.x) && __h##name(a.y, b.y); }             \
  inline unsigned __h##name##2_mask(Pair a, Pair b) {                                                          \
    return __h##name(a.x, b.x) * 0xffffu + __h##name(a.y, b.y) * 0xffff0000u;                                  \
  }
// With a NaN, each comparison is false, even __hne, and its unordered form is true. `!=` is the unordered one.
#define HALF_COMPARISONS(Half, Pair, name, sign, of_operator)                                                  \
  HALF_COMPARISON(Half, Pair, name, !__builtin_isunordered(a, b) && a sign b)                                  \
  HALF_COMPARISON(Half, Pair, name##u, __builtin_isunordered(a, b) || a sign b)                                \
  HALF_TEMPLATE(Half) bool operator sign(const H& a, const H& b) { return __h##of_operator(a, b); }            \
  HALF_TEMPLATE(Pair) bool operator sign(const H& a, const H& b) { return __hb##of_operator##2(a, b); }

#define HALF_UNARY(Half, Pair, one, two, result)                                                               \
  inline Half one(Half a) { const double x = host::exactly(a); return result; }                                \
  inline Pair two(Pair a) { return {one(a.x), one(a.y)}; }
#define HALF_BINARY(Half, Pair, one, two, result)                                                              \
  inline Half one(Half first, Half second) {                                                                   \
    const double a = host::exactly(first), b = host::exactly(second);                                          \
    return result;                                                                                             \
  }                                                                                                            \
  inline Pair two(Pair a, Pair b) { return {one(a.x, b.x), one(a.y, b.y)}; }
#define HALF_FMA(Half, Pair, suffix, result)                                                                   \
  inline Half __hfma##suffix(Half a, Half b, Half c) {                                                         \
    const double x = host::sticky_sum(host::exactly(a) * host::exactly(b), host::exactly(c));                  \
    return result;                                                                                             \
  }                                                                                                            \
  inline Pair __hfma2##suffix(Pair a, Pair b, Pair c) {                                                        \
    return {__hfma##suffix(a.x, b.x, c.x), __hfma##suffix(a.y, b.y, c.y)};                                     \
  }
#define HALF_ARITHMETIC(Half, Pair, name, sign, may_fuse)                                                      \
  HALF_BINARY(Half, Pair, __h##name, __h##name##2, may_fuse)                                                   \
  HALF_BINARY(Half, Pair, __h##name##_rn, __h##name##2_rn, a sign b)                                           \
  HALF_BINARY(Half, Pair, __h##name##_sat, __h##name##2_sat, host::within_0_and_1(a sign b))
#define HALF_UNMODELLED(Half, Pair, name, result)                                                              \
  HALF_UNARY(Half, Pair, h##name, h2##name, host::approximately<double>("h" #name, result))

#define HALF_INTEGER(Half, word, name, Integer, mode)                                                          \
  inline Half __##name##2##word##_##mode(Integer a) {                                                          \
    return host::rounded<Half##_raw>(host::sticky_double(a), host::Rounding::mode);                            \
  }                                                                                                            \
  inline Integer __##word##2##name##_##mode(Half a) {                                                          \
    return host::saturated<Integer, float>(host::whole(host::exactly(a), host::Rounding::mode));               \
  }
#define HALF_CONVERSIONS(Half, word, mode)                                                                     \
  HALF_INTEGER(Half, word, short, short, mode) HALF_INTEGER(Half, word, ushort, unsigned short, mode)          \
  HALF_INTEGER(Half, word, int, int, mode) HALF_INTEGER(Half, word, uint, unsigned, mode)                      \
  HALF_INTEGER(Half, word, ll, long long, mode) HALF_INTEGER(Half, word, ull, unsigned long long, mode)
#define HALF_DIRECTED(Half, word, mode)                                                                        \
  HALF_CONVERSIONS(Half, word, mode)                                                                           \
  inline Half __float2##word##_##mode(float a) { return host::rounded<Half##_raw>(a, host::Rounding::mode); }

// `word` is the type's name inside the names of its conversions.
#define HALF_TYPE(Half, Pair, word)                                                                            \
  struct Half {                                                                                                \
    unsigned short __x;                                                                                        \
    Half() = default;                                                                                          \
    constexpr Half(Half##_raw raw) : __x(raw.x) {}                                                             \
    Half(float value) : __x(host::half_bits(Half##_raw(), value)) {}                                           \
    Half(double value) : __x(host::half_bits(Half##_raw(), value)) {}                                          \
    template <class Integer, std::enable_if_t<std::is_integral_v<Integer>, int> = 0>                           \
    Half(Integer value) : Half(host::sticky_double(value)) {}                                                  \
    HALF_TEMPLATE(Half) Half(const volatile H& other) : __x(other.__x) {}                                      \
    template <class = void>                                                                                    \
    void operator=(const Half& other) volatile { __x = other.__x; }                                            \
    operator float() const { return host::widened(Half##_raw{__x}); }                                          \
    operator float() const volatile { return host::widened(Half##_raw{__x}); }                                 \
    operator Half##_raw() const { return {__x}; }                                                              \
    template <class Integer, std::enable_if_t<std::is_integral_v<Integer>, int> = 0>                           \
    explicit operator Integer() const {                                                                        \
      if constexpr (std::is_same_v<Integer, bool>) return __x & 0x7fff;                                        \
      else return host::saturated<Integer>(__builtin_truncf(*this));                                           \
    }                                                                                                          \
  };                                                                                                           \
  struct alignas(4) Pair {                                                                                     \
    Half x, y;                                                                                                 \
    Pair() = default;                                                                                          \
    constexpr Pair(const Half& x, const Half& y) : x(x), y(y) {}                                               \
    constexpr Pair(Pair##_raw raw) : x(Half##_raw{raw.x}), y(Half##_raw{raw.y}) {}                             \
    operator Pair##_raw() const { return {x.__x, y.__x}; }                                                     \
  };                                                                                                           \
  inline float __##word##2float(Half a) { return a; }                                                          \
  inline Half __float2##word(float a) { return a; }                                                            \
  inline Half __float2##word##_rn(float a) { return a; }                                                       \
  inline Half __double2##word(double a) { return a; }                                                          \
  HALF_CONVERSIONS(Half, word, rn)                                                                             \
  HALF_DIRECTED(Half, word, rz) HALF_DIRECTED(Half, word, rd) HALF_DIRECTED(Half, word, ru)                    \
  inline signed char __##word##2char_rz(Half a) { return static_cast<signed char>(a); }                        \
  inline unsigned char __##word##2uchar_rz(Half a) { return static_cast<unsigned char>(a); }                   \
  inline unsigned short __##word##_as_ushort(Half a) { return a.__x; }                                         \
  inline short __##word##_as_short(Half a) { return a.__x; }                                                   \
  inline Half __ushort_as_##word(unsigned short bits) { return Half##_raw{bits}; }                             \
  inline Half __short_as_##word(short bits) { return __ushort_as_##word(bits); }                               \
  inline Pair make_##word##2(Half x, Half y) { return {x, y}; }                                                \
  inline Pair __halves2##word##2(Half x, Half y) { return {x, y}; }                                            \
  inline Pair __floats2##word##2_rn(float x, float y) { return {x, y}; }                                       \
  inline Pair __float2##word##2_rn(float a) { return {a, a}; }                                                 \
  inline Pair __float22##word##2_rn(float2 a) { return {a.x, a.y}; }                                           \
  inline Pair __##word##2##word##2(Half a) { return {a, a}; }                                                  \
  inline float2 __##word##22float2(Pair a) { return {a.x, a.y}; }                                              \
  inline float __low2float(Pair a) { return a.x; }                                                             \
  inline float __high2float(Pair a) { return a.y; }                                                            \
  inline Half __low2##word(Pair a) { return a.x; }                                                             \
  inline Half __high2##word(Pair a) { return a.y; }                                                            \
  inline Pair __low2##word##2(Pair a) { return {a.x, a.x}; }                                                   \
  inline Pair __high2##word##2(Pair a) { return {a.y, a.y}; }                                                  \
  inline Pair __lows2##word##2(Pair a, Pair b) { return {a.x, b.x}; }                                          \
  inline Pair __highs2##word##2(Pair a, Pair b) { return {a.y, b.y}; }                                         \
  inline Pair __lowhigh2highlow(Pair a) { return {a.y, a.x}; }                                                 \
  inline bool __hisnan(Half a) { return __builtin_isnan(float(a)); }                                           \
  inline int __hisinf(Half a) { return __builtin_isinf(float(a)) ? (float(a) > 0 ? 1 : -1) : 0; }              \
  inline Pair __hisnan2(Pair a) { return {__hisnan(a.x), __hisnan(a.y)}; }                                     \
  HALF_ARITHMETIC(Half, Pair, add, +, host::sticky_sum(host::half_summand(a), host::half_summand(b)))          \
  HALF_ARITHMETIC(Half, Pair, sub, -, host::sticky_sum(host::half_summand(a), -host::half_summand(b)))         \
  HALF_ARITHMETIC(Half, Pair, mul, *, (host::note_half_product(host::exactly(Half(a * b)), a * b), a * b))     \
  HALF_FMA(Half, Pair, , x)                                                                                    \
  HALF_FMA(Half, Pair, _sat, host::within_0_and_1(x))                                                          \
  HALF_FMA(Half, Pair, _relu, x <= 0 ? 0 : x)                                                                  \
  HALF_BINARY(Half, Pair, __hdiv, __h2div, host::approximately("__hdiv", a / b))                               \
  HALF_BINARY(Half, Pair, __hmax, __hmax2, host::larger(a, b))                                                 \
  HALF_BINARY(Half, Pair, __hmin, __hmin2, host::smaller(a, b))                                                \
  HALF_BINARY(Half, Pair, __hmax_nan, __hmax2_nan, a != a || b != b ? a + b : host::larger(a, b))              \
  HALF_BINARY(Half, Pair, __hmin_nan, __hmin2_nan, a != a || b != b ? a + b : host::smaller(a, b))             \
  HALF_UNARY(Half, Pair, __hneg, __hneg2, -x) HALF_UNARY(Half, Pair, __habs, __habs2, fabs(x))                 \
  HALF_UNARY(Half, Pair, hfloor, h2floor, floor(x)) HALF_UNARY(Half, Pair, hceil, h2ceil, ceil(x))             \
  HALF_UNARY(Half, Pair, hrint, h2rint, rint(x)) HALF_UNARY(Half, Pair, htrunc, h2trunc, trunc(x))             \
  inline Pair __hcmadd(Pair a, Pair b, Pair c) {                                                               \
    return {__hfma(__hneg(a.y), b.y, __hfma(a.x, b.x, c.x)), __hfma(a.y, b.x, __hfma(a.x, b.y, c.y))};         \
  }                                                                                                            \
  HALF_UNMODELLED(Half, Pair, exp, __builtin_exp(x)) HALF_UNMODELLED(Half, Pair, log, __builtin_log(x))        \
  HALF_UNMODELLED(Half, Pair, exp2, __builtin_exp2(x)) HALF_UNMODELLED(Half, Pair, log2, __builtin_log2(x))    \
  HALF_UNMODELLED(Half, Pair, exp10, __builtin_pow(10, x))                                                     \
  HALF_UNMODELLED(Half, Pair, log10, __builtin_log10(x))                                                       \
  HALF_UNMODELLED(Half, Pair, sin, __builtin_sin(x)) HALF_UNMODELLED(Half, Pair, cos, __builtin_cos(x))        \
  HALF_UNMODELLED(Half, Pair, tanh, __builtin_tanh(x))                                                         \
  HALF_UNMODELLED(Half, Pair, tanh_approx, __builtin_tanh(x))                                                  \
  HALF_UNMODELLED(Half, Pair, sqrt, __builtin_sqrt(x)) HALF_UNMODELLED(Half, Pair, rcp, 1 / x)                 \
  HALF_UNMODELLED(Half, Pair, rsqrt, 1 / __builtin_sqrt(x))                                                    \
  HALF_COMPARISONS(Half, Pair, eq, ==, eq) HALF_COMPARISONS(Half, Pair, ne, !=, neu)                           \
  HALF_COMPARISONS(Half, Pair, lt, <, lt) HALF_COMPARISONS(Half, Pair, le, <=, le)                             \
  HALF_COMPARISONS(Half, Pair, gt, >, gt) HALF_COMPARISONS(Half, Pair, ge, >=, ge)                             \
  HALF_OPERATORS(Half, , Half(1)) HALF_OPERATORS(Pair, 2, Pair(1, 1))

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
#define CUDART_NEG_ZERO_FP16 __ushort_as_half(0x8000)
#define CUDART_MIN_DENORM_FP16 __ushort_as_half(1)
#define CUDART_NAN_FP16 __ushort_as_half(host::kHalfNan)
#define CUDART_INF_BF16 __ushort_as_bfloat16(0x7f80)
#define CUDART_MAX_NORMAL_BF16 __ushort_as_bfloat16(0x7f7f)
#define CUDART_ZERO_BF16 __ushort_as_bfloat16(0)
#define CUDART_ONE_BF16 __ushort_as_bfloat16(0x3f80)
#define CUDART_NEG_ZERO_BF16 __ushort_as_bfloat16(0x8000)
#define CUDART_MIN_DENORM_BF16 __ushort_as_bfloat16(1)
#define CUDART_NAN_BF16 __ushort_as_bfloat16(host::kHalfNan)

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
