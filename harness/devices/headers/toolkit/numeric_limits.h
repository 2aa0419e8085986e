// Who has limits for the 16-bit floats, as under nvcc. Where there are none, every limit is zero.
//                              half, __nv_bfloat16    at::Half, at::BFloat16
//   std::numeric_limits        none                   true ones
//   cuda::std::numeric_limits  true ones              none
#pragma once

namespace zeroulp {

template <class Raw, class Half>
struct FromRaw {
  __device__ static constexpr Half of(unsigned short bits) { return Raw{bits}; }
};
template <class Half>
struct FromBits {
  __device__ static constexpr Half of(unsigned short bits) { return Half(bits, Half::from_bits()); }
};

// Of a 16-bit format with `kFraction` bits after the point.
template <class Make, int kFraction>
struct HalfLimits {
  static constexpr int kBias = (1 << (14 - kFraction)) - 1, kInfinity = (2 * kBias + 1) << kFraction;
  static constexpr bool is_specialized = true, is_signed = true, is_integer = false, is_exact = false;
  static constexpr bool has_infinity = true, has_quiet_NaN = true, is_bounded = true;
  static constexpr int radix = 2, digits = kFraction + 1, min_exponent = 2 - kBias, max_exponent = kBias + 1;
  __device__ static constexpr auto max() { return Make::of(kInfinity - 1); }
  __device__ static constexpr auto lowest() { return Make::of(0x8000 + kInfinity - 1); }
  __device__ static constexpr auto min() { return Make::of(1 << kFraction); }
  __device__ static constexpr auto denorm_min() { return Make::of(1); }
  __device__ static constexpr auto epsilon() { return Make::of((kBias - kFraction) << kFraction); }
  __device__ static constexpr auto round_error() { return Make::of((kBias - 1) << kFraction); }
  __device__ static constexpr auto infinity() { return Make::of(kInfinity); }
  __device__ static constexpr auto quiet_NaN() { return Make::of(kInfinity + (1 << (kFraction - 1))); }
};

// The limits of a type that no header knows, but as values of `Half`.
template <class Half, class OfUnknownType>
struct NoLimits : OfUnknownType {
#define NO_LIMIT(name) __device__ static constexpr Half name() { return Half(); }
  NO_LIMIT(max) NO_LIMIT(lowest) NO_LIMIT(min) NO_LIMIT(denorm_min) NO_LIMIT(epsilon) NO_LIMIT(round_error)
  NO_LIMIT(infinity) NO_LIMIT(quiet_NaN) NO_LIMIT(signaling_NaN)
#undef NO_LIMIT
};

// What `Limits` says of a type, unless it is one of the two that the other template must not know.
template <template <class> class Limits, class Type, class One, class Other>
using LimitsExcept = std::conditional_t<std::is_same_v<Type, One> || std::is_same_v<Type, Other>,
                                        NoLimits<Type, Limits<Codes<>>>, Limits<Type>>;

}  // namespace zeroulp

// Each compiler has one of the two templates, and the other is made from it.
#ifdef __CUDACC_RTC__
namespace std {
template <class Type>
struct numeric_limits : zeroulp::LimitsExcept<::cuda::std::numeric_limits, Type, __half, __nv_bfloat16> {};
#else
namespace cuda::std {
using namespace ::std;
template <class Type>
struct numeric_limits : zeroulp::LimitsExcept<::std::numeric_limits, Type, c10::Half, c10::BFloat16> {};
template <> struct numeric_limits<__half> : zeroulp::HalfLimits<zeroulp::FromRaw<__half_raw, __half>, 10> {};
template <>
struct numeric_limits<__nv_bfloat16> : zeroulp::HalfLimits<zeroulp::FromRaw<__nv_bfloat16_raw, __nv_bfloat16>, 7> {};
#endif
template <class Type> struct numeric_limits<const Type> : numeric_limits<Type> {};
}

namespace std {
template <> struct numeric_limits<c10::Half> : zeroulp::HalfLimits<zeroulp::FromBits<c10::Half>, 10> {};
template <> struct numeric_limits<c10::BFloat16> : zeroulp::HalfLimits<zeroulp::FromBits<c10::BFloat16>, 7> {};
}  // namespace std
