// CUDA's math library and arithmetic intrinsics. What IEEE 754 defines exactly comes from the C library.
// A function whose bits are not modelled gives the C library's result, and tells the runtime that it ran.
#pragma once
#include "math_names.h"

namespace host {

// The compiler cannot see through this, so it cannot fuse what comes before with what comes after.
template <class Real>
HOST_INLINE Real settled(Real value) {
#if defined(__x86_64__)
  asm("" : "+x"(value));
#elif defined(__aarch64__)
  asm("" : "+w"(value));
#else
  asm("" : "+m"(value));
#endif
  return value;
}

template <class Real>
Real approximately(const char* function, Real value) {
  unmodelled(function);
  return value;
}

// A NaN loses, and +0 is larger than -0.
template <class Real>
Real larger(Real a, Real b) { return a > b || b != b || (a == b && __builtin_signbit(b)) ? a : b; }
template <class Real>
Real smaller(Real a, Real b) { return a < b || b != b || (a == b && __builtin_signbit(a)) ? a : b; }

// float if both are floats or halves, as C++'s overloads choose.
template <class A, class B = A>
using RealOf = std::conditional_t<std::is_integral_v<A> || std::is_integral_v<B> || sizeof(A) == 8 || sizeof(B) == 8,
                                  double, float>;

template <class Integer, class Real>
Integer saturated(Real whole) {
  using Limits = std::numeric_limits<Integer>;
  // By the PTX manual's page on `cvt`, a NaN gives the top bit alone if either type has 64 bits.
  if (whole != whole) return sizeof(Real) == 8 || sizeof(Integer) == 8 ? Integer(1ull << (8 * sizeof(Integer) - 1)) : 0;
  return whole >= Real(Limits::max()) ? Limits::max() : whole <= Real(Limits::min()) ? Limits::min() : Integer(whole);
}

}  // namespace host

// A function such as exp for either precision, its expf, and both in std.
#define OVERLOADS(name, name_f, of_float, of_double)                               \
  inline float name_f(float x) { return of_float; }                                \
  inline float name(float x) { return of_float; }                                  \
  inline double name(double x) { return of_double; }                               \
  template <class Integer, std::enable_if_t<std::is_integral_v<Integer>, int> = 0> \
  double name(Integer x) { return name(double(x)); }                               \
  namespace std { using ::name, ::name_f; }
#define UNARY(name, of_float, of_double) OVERLOADS(name, zeroulp_##name##f, of_float, of_double)
#define BINARY(name, result)                                                   \
  template <class A, class B, class Real = host::RealOf<A, B>,                 \
            class = std::enable_if_t<std::is_convertible_v<A, Real> && std::is_convertible_v<B, Real>>> \
  Real zeroulp_##name(const A& first, const B& second) {                       \
    const Real a = first, b = second;                                          \
    return result;                                                             \
  }                                                                            \
  inline float zeroulp_##name##f(float a, float b) { return zeroulp_##name(a, b); } \
  namespace std { using ::zeroulp_##name, ::zeroulp_##name##f; }
#define UNMODELLED_AS(name, value) \
  OVERLOADS(name, zeroulp_##name##f, host::approximately<float>(#name "f", value), \
            host::approximately<double>(#name, value))
#define UNMODELLED(name)                                                                       \
  OVERLOADS(name, zeroulp_##name##f, host::approximately<float>(#name "f", __builtin_##name(x)), \
            host::approximately<double>(#name, __builtin_##name(x)))

// The products here are plain, because nvcc may fuse them too.
inline float __expf(float x) { return host::cuda_exp2f(x * 0x1.715476p+0f); }
inline float __log2f(float x) { return host::fast_log2f(x); }
inline float __logf(float x) { return host::fast_log2f(x) * 0x1.62e43p-1f; }
inline float __fdividef(float a, float b) { return host::fast_divide(a, b); }
inline float __exp10f(float x) { return host::approximately<float>("__exp10f", __builtin_pow(10, x)); }
inline float __log10f(float x) { return host::approximately<float>("__log10f", __builtin_log10(x)); }
inline float __powf(float a, float b) { return host::approximately<float>("__powf", __builtin_pow(a, b)); }
inline float __sinf(float x) { return host::approximately<float>("__sinf", __builtin_sin(x)); }
inline float __cosf(float x) { return host::approximately<float>("__cosf", __builtin_cos(x)); }
inline float __tanf(float x) { return host::approximately<float>("__tanf", __builtin_tan(x)); }
inline float __tanhf(float x) { return host::approximately<float>("__tanhf", __builtin_tanh(x)); }
inline void __sincosf(float x, float* sine, float* cosine) { *sine = __sinf(x), *cosine = __cosf(x); }

UNARY(exp, FAST_MATH ? __expf(x) : host::cuda_expf(x), host::cuda_exp(x))
UNARY(log, FAST_MATH ? __logf(x) : host::cuda_logf(x), host::cuda_log(x))
UNARY(exp2, host::cuda_exp2f(x), host::approximately("exp2", __builtin_exp2(x)))
UNARY(log2, FAST_MATH ? __log2f(x) : host::cuda_log2f(x), host::approximately("log2", __builtin_log2(x)))
UNARY(rsqrt, host::cuda_rsqrtf(x), host::approximately("rsqrt", 1 / __builtin_sqrt(x)))
UNARY(sqrt, EXACT_ROOT ? __builtin_sqrtf(x) : host::approximately("the fast sqrtf", __builtin_sqrtf(x)),
      __builtin_sqrt(x))
BINARY(fmax, host::larger(a, b))
BINARY(fmin, host::smaller(a, b))

UNMODELLED(acos) UNMODELLED(acosh) UNMODELLED(asin) UNMODELLED(asinh) UNMODELLED(atan) UNMODELLED(atanh)
UNMODELLED(cbrt) UNMODELLED(cos) UNMODELLED(cosh) UNMODELLED(erf) UNMODELLED(erfc) UNMODELLED(expm1)
UNMODELLED(lgamma) UNMODELLED(log10) UNMODELLED(log1p) UNMODELLED(sin) UNMODELLED(sinh) UNMODELLED(tan)
UNMODELLED(tanh) UNMODELLED(tgamma)
UNMODELLED_AS(exp10, __builtin_pow(10, x))
UNMODELLED_AS(sinpi, __builtin_sinl(3.14159265358979323846L * x))
UNMODELLED_AS(cospi, __builtin_cosl(3.14159265358979323846L * x))
UNMODELLED_AS(normcdf, __builtin_erfc(-M_SQRT1_2 * x) / 2)
BINARY(pow, host::approximately<Real>(sizeof a == 4 ? "powf" : "pow", __builtin_pow(a, b)))
BINARY(atan2, host::approximately<Real>(sizeof a == 4 ? "atan2f" : "atan2", __builtin_atan2(a, b)))
BINARY(hypot, host::approximately<Real>(sizeof a == 4 ? "hypotf" : "hypot", __builtin_hypot(a, b)))
inline void sincosf(float x, float* sine, float* cosine) { *sine = sinf(x), *cosine = cosf(x); }
inline void sincos(float x, float* sine, float* cosine) { sincosf(x, sine, cosine); }
inline void sincos(double x, double* sine, double* cosine) { *sine = sin(x), *cosine = cos(x); }
inline float fdividef(float a, float b) { return FAST_MATH ? __fdividef(a, b) : a / b; }
#undef OVERLOADS
#undef UNARY
#undef BINARY
#undef UNMODELLED
#undef UNMODELLED_AS

#define ROUNDED_ONCE(prefix, Real)                                                                   \
  inline Real prefix##add_rn(Real a, Real b) { return host::settled(a) + host::settled(b); }         \
  inline Real prefix##sub_rn(Real a, Real b) { return host::settled(a) - host::settled(b); }         \
  inline Real prefix##mul_rn(Real a, Real b) { return host::settled(a * b); }                        \
  inline Real prefix##div_rn(Real a, Real b) { return host::settled(a / b); }                        \
  inline Real prefix##rcp_rn(Real x) { return 1 / x; }
ROUNDED_ONCE(__f, float)
ROUNDED_ONCE(__d, double)
#undef ROUNDED_ONCE
inline float __fmaf_rn(float a, float b, float c) { return __builtin_fmaf(a, b, c); }
inline double __fma_rn(double a, double b, double c) { return __builtin_fma(a, b, c); }
inline float __fsqrt_rn(float x) { return __builtin_sqrtf(x); }
inline double __dsqrt_rn(double x) { return __builtin_sqrt(x); }
inline float __frsqrt_rn(float x) { return 1 / __builtin_sqrt(x); }
inline float __saturatef(float x) { return fminf(fmaxf(x, 0), 1); }

#define EXTREMES(Result, A, B)                                                  \
  constexpr Result max(A a, B b) { return (Result)a > (Result)b ? a : b; }      \
  constexpr Result min(A a, B b) { return (Result)a < (Result)b ? a : b; }
#define INTEGER_EXTREMES(T)                 \
  EXTREMES(T, T, T)                         \
  EXTREMES(unsigned T, unsigned T, unsigned T) \
  EXTREMES(unsigned T, T, unsigned T)       \
  EXTREMES(unsigned T, unsigned T, T)
#define REAL_EXTREMES(A, B)                       \
  inline auto max(A a, B b) { return fmax(a, b); } \
  inline auto min(A a, B b) { return fmin(a, b); }
INTEGER_EXTREMES(int) INTEGER_EXTREMES(long) INTEGER_EXTREMES(long long)
REAL_EXTREMES(float, float) REAL_EXTREMES(double, double) REAL_EXTREMES(float, double) REAL_EXTREMES(double, float)
#undef EXTREMES
#undef INTEGER_EXTREMES
#undef REAL_EXTREMES

#define REINTERPRET(name, To, From) inline To name(From x) { return host::bits_as<To>(x); }
REINTERPRET(__int_as_float, float, int) REINTERPRET(__uint_as_float, float, unsigned)
REINTERPRET(__float_as_int, int, float) REINTERPRET(__float_as_uint, unsigned, float)
REINTERPRET(__longlong_as_double, double, long long) REINTERPRET(__double_as_longlong, long long, double)
#undef REINTERPRET
inline int __double2hiint(double x) { return __double_as_longlong(x) >> 32; }
inline int __double2loint(double x) { return __double_as_longlong(x); }
inline double __hiloint2double(int high, int low) {
  return __longlong_as_double(host::Word(high) << 32 | unsigned(low));
}
inline float __double2float_rn(double x) { return x; }

#define CONVERSIONS(Real, name, Integer)                                                              \
  inline Integer __##Real##2##name##_rn(Real x) { return host::saturated<Integer>(std::rint(x)); }    \
  inline Integer __##Real##2##name##_rz(Real x) { return host::saturated<Integer>(std::trunc(x)); }   \
  inline Integer __##Real##2##name##_ru(Real x) { return host::saturated<Integer>(std::ceil(x)); }    \
  inline Integer __##Real##2##name##_rd(Real x) { return host::saturated<Integer>(std::floor(x)); }   \
  inline Real __##name##2##Real##_rn(Integer x) { return x; }
CONVERSIONS(float, int, int) CONVERSIONS(float, uint, unsigned) CONVERSIONS(float, ll, long long)
CONVERSIONS(double, int, int) CONVERSIONS(double, uint, unsigned) CONVERSIONS(double, ll, long long)
CONVERSIONS(float, ull, unsigned long long) CONVERSIONS(double, ull, unsigned long long)
#undef CONVERSIONS

inline int __popc(unsigned x) { return __builtin_popcount(x); }
inline int __popcll(unsigned long long x) { return __builtin_popcountll(x); }
inline int __ffs(int x) { return __builtin_ffs(x); }
inline int __ffsll(long long x) { return __builtin_ffsll(x); }
inline int __clz(int x) { return x ? __builtin_clz(x) : 32; }
inline int __clzll(long long x) { return x ? __builtin_clzll(x) : 64; }
inline int __mulhi(int a, int b) { return int64_t(a) * b >> 32; }
inline unsigned __umulhi(unsigned a, unsigned b) { return uint64_t(a) * b >> 32; }
inline unsigned long long __umul64hi(unsigned long long a, unsigned long long b) { return __uint128_t(a) * b >> 64; }
inline int __mul24(int a, int b) { return (a << 8 >> 8) * (b << 8 >> 8); }
inline unsigned __umul24(unsigned a, unsigned b) { return (a & 0xffffff) * (b & 0xffffff); }
inline unsigned __brev(unsigned x) {
  unsigned reversed = 0;
  for (int bit = 0; bit < 32; ++bit) reversed |= (x >> bit & 1) << (31 - bit);
  return reversed;
}
inline unsigned __byte_perm(unsigned low, unsigned high, unsigned choice) {
  unsigned result = 0;
  for (int byte = 0; byte < 4; ++byte)
    result |= ((uint64_t(high) << 32 | low) >> 8 * (choice >> 4 * byte & 7) & 255) << 8 * byte;
  return result;
}

#define CUDART_INF_F __builtin_inff()
#define CUDART_INF __builtin_inf()
#define CUDART_NAN_F __builtin_nanf("")
#define CUDART_NAN __builtin_nan("")
#define CUDART_MAX_NORMAL_F FLT_MAX
#define CUDART_ZERO_F 0.0f
#define CUDART_ONE_F 1.0f
#define CUDART_PI_F float(M_PI)
#define CUDART_PI M_PI
#define CUDART_L2E_F float(M_LOG2E)
#define CUDART_L2E M_LOG2E
#define CUDART_LN2_F float(M_LN2)
#define CUDART_LN2 M_LN2
#define CUDART_SQRT_HALF_F float(M_SQRT1_2)

#ifdef APPROXIMATE_DIVIDE
// Built-in division cannot be overloaded, so the text says `a / Over() / b` and `a /= Over() = b`.
namespace host {

template <class Value>
struct Operand {
  Value value;
};
struct Over {
  template <class B>
  constexpr Operand<B> operator=(B b) const { return {b}; }
  template <class A>
  friend constexpr Operand<A> operator/(A a, Over) { return {a}; }
};

template <class A, class B>
HOST_INLINE constexpr auto operator/(Operand<A> a, B b) {
  if constexpr (std::is_same_v<decltype(a.value / b), float>) {
    if (!__builtin_is_constant_evaluated() && !(__builtin_constant_p(a.value) && __builtin_constant_p(b))) {
      if (__builtin_constant_p(b)) unmodelled("fast division by a constant");
      return APPROXIMATE_DIVIDE(a.value, b);
    }
  }
  return a.value / b;
}
template <class A, class B>
HOST_INLINE constexpr A& operator/=(A& a, Operand<B> b) {
  if constexpr (std::is_arithmetic_v<A>) a = Operand<std::remove_cv_t<A>>{a} / b.value;
  else a /= b.value;
  return a;
}

}  // namespace host
#endif
