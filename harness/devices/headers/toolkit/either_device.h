// For the host and NVRTC alike: the scalar types of PyTorch's extensions, and a kernel's parameters as numbers.
#pragma once

namespace zeroulp {

// As c10::Half and c10::BFloat16: arithmetic is in float, and between two of them it rounds at once.
template <class Stored>
struct TorchHalf {
  unsigned short x;

  struct from_bits_t {};
  __device__ static constexpr from_bits_t from_bits() { return {}; }

  TorchHalf() = default;
  __device__ constexpr TorchHalf(unsigned short bits, from_bits_t) : x(bits) {}
  __device__ TorchHalf(float value) : TorchHalf(Stored(value)) {}
  template <class Same, std::enable_if_t<std::is_same_v<Same, Stored>, int> = 0>
  __device__ TorchHalf(const Same& value) : x(*reinterpret_cast<const unsigned short*>(&value)) {}
  __device__ operator float() const { return float(*reinterpret_cast<const Stored*>(this)); }
  template <class Same, std::enable_if_t<std::is_same_v<Same, Stored>, int> = 0>
  __device__ operator Same() const { return *reinterpret_cast<const Stored*>(this); }
};

template <class Half, class Other>
using HalfIfNotReal = std::enable_if_t<std::is_same_v<Half, Other> || std::is_integral_v<Other>, Half>;

#define TORCH_HALF_OPERATOR(sign, rounded_once)                                                        \
  template <class S, class Other>                                                                      \
  __device__ HalfIfNotReal<TorchHalf<S>, Other> operator sign(TorchHalf<S> a, Other b) {               \
    return rounded_once(a, TorchHalf<S>(b));                                                           \
  }                                                                                                    \
  template <class S, class Integer, std::enable_if_t<std::is_integral_v<Integer>, int> = 0>            \
  __device__ TorchHalf<S> operator sign(Integer a, TorchHalf<S> b) { return TorchHalf<S>(a) sign b; }  \
  template <class S, class Other>                                                                      \
  __device__ TorchHalf<S>& operator sign##=(TorchHalf<S>& a, Other b) { return a = a sign TorchHalf<S>(b); }
TORCH_HALF_OPERATOR(+, __fadd_rn)
TORCH_HALF_OPERATOR(-, __fsub_rn)
TORCH_HALF_OPERATOR(*, __fmul_rn)
TORCH_HALF_OPERATOR(/, __fdiv_rn)
#undef TORCH_HALF_OPERATOR
template <class S>
__device__ TorchHalf<S> operator-(TorchHalf<S> a) { return -float(a); }

// launch.py reads these codes.
enum Kind : unsigned { kOther, kBool, kSigned, kUnsigned, kFloat, kHalf, kBfloat16 };
constexpr unsigned kPointer = 16, kConstant = 32, kByte = 256;

template <class Type>
__device__ constexpr unsigned value_code() {
  using std::is_same_v;
  if constexpr (std::is_void_v<Type>) return kOther;
  else if constexpr (std::is_enum_v<Type>) return value_code<std::underlying_type_t<Type>>();
  else if constexpr (is_same_v<Type, __half> || is_same_v<Type, TorchHalf<__half>>) return kHalf + 2 * kByte;
  else if constexpr (is_same_v<Type, __nv_bfloat16> || is_same_v<Type, TorchHalf<__nv_bfloat16>>)
    return kBfloat16 + 2 * kByte;
  else if constexpr (is_same_v<Type, bool>) return kBool + kByte;
  else if constexpr (std::is_floating_point_v<Type>) return kFloat + sizeof(Type) * kByte;
  else if constexpr (std::is_integral_v<Type>)
    return (std::is_signed_v<Type> ? kSigned : kUnsigned) + sizeof(Type) * kByte;
  else return kOther + sizeof(Type) * kByte;
}

// An array of floats serves as one of float4. Vectors of integers are left out: they often carry other types.
template <class Type> struct ElementOf { using Element = Type; };
template <> struct ElementOf<float2> { using Element = float; };
template <> struct ElementOf<float4> { using Element = float; };
template <> struct ElementOf<double2> { using Element = double; };
template <> struct ElementOf<__half2> { using Element = __half; };
template <> struct ElementOf<__nv_bfloat162> { using Element = __nv_bfloat16; };

template <class Type>
__device__ constexpr unsigned code() {
  using Target = std::remove_pointer_t<Type>;
  using Element = typename ElementOf<std::remove_cv_t<Target>>::Element;
  if constexpr (!std::is_pointer_v<Type>) return value_code<Type>();
  else return value_code<Element>() + kPointer + std::is_const_v<Target> * kConstant;
}

// Of a kernel's overloads, the one whose parameters start with these types.
template <class... First>
struct Overload {
  template <class... Others>
  __device__ static constexpr auto of(void (*kernel)(First..., Others...)) { return kernel; }
};

template <unsigned...>
struct Codes {};
template <class... Parameters>
__device__ Codes<code<Parameters>()...> codes_of(void (*)(Parameters...));

}  // namespace zeroulp

namespace c10 {
using Half = zeroulp::TorchHalf<__half>;
using BFloat16 = zeroulp::TorchHalf<__nv_bfloat16>;
}  // namespace c10

namespace at {
using namespace c10;
template <class Type>
using opmath_type = std::conditional_t<std::is_same_v<Type, Half> || std::is_same_v<Type, BFloat16>, float, Type>;

// The table of ATen/AccumulateType.h. A type that it lacks has no accumulator.
template <class Type, bool OnCuda>
struct AccumulateType : std::enable_if<std::is_integral_v<Type>, int64_t> {};
template <bool OnCuda> struct AccumulateType<bool, OnCuda> { using type = bool; };
template <bool OnCuda> struct AccumulateType<Half, OnCuda> { using type = float; };
template <bool OnCuda> struct AccumulateType<BFloat16, OnCuda> { using type = float; };
template <bool OnCuda> struct AccumulateType<double, OnCuda> { using type = double; };
template <> struct AccumulateType<__half, true> { using type = float; };
template <> struct AccumulateType<float, true> { using type = float; };
template <> struct AccumulateType<float, false> { using type = double; };
template <class Type, bool OnCuda>
using acc_type = typename AccumulateType<Type, OnCuda>::type;
}  // namespace at

namespace torch {
using namespace at;
}

#include "numeric_limits.h"
