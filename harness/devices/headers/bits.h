// Bit casts, and conversions between float and the two 16-bit formats, to nearest even.
#pragma once

#define HOST_INLINE inline __attribute__((always_inline))

namespace host {

template <class To, class From>
HOST_INLINE To bits_as(From from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  __builtin_memcpy(&to, &from, sizeof to);
  return to;
}

HOST_INLINE float as_float(unsigned bits) { return bits_as<float>(bits); }
HOST_INLINE int as_int(float value) { return bits_as<int>(value); }

#if defined(__F16C__) && !defined(ZEROULP_PORTABLE)
HOST_INLINE float from_half(unsigned short bits) {
  float value = as_float(bits);
  asm("vcvtph2ps %0, %0" : "+x"(value));
  return value;
}
HOST_INLINE unsigned short to_half(float value) {
  asm("vcvtps2ph $0, %0, %0" : "+x"(value));
  return as_int(value);
}
#else
HOST_INLINE float from_half(unsigned short bits) {
  const int magnitude = bits & 0x7fff;
  const float value = magnitude >= 0x7c00  ? as_float(0x7f800000 | magnitude << 13)
                      : magnitude < 0x0400 ? float(magnitude) * 0x1p-24f
                                           : as_float((magnitude << 13) + (112 << 23));
  return bits & 0x8000 ? -value : value;
}
HOST_INLINE unsigned short to_half(float value) {
  const int bits = as_int(value) & 0x7fffffff, sign = as_int(value) >> 16 & 0x8000;
  const float magnitude = as_float(bits);
  const int rounded = magnitude != magnitude  ? 0x7e00
                      : magnitude >= 65520.0f ? 0x7c00
                      // The last place of 0.5 is 2^-24, the spacing of half's subnormals.
                      : magnitude < 0x1p-14f ? as_int(magnitude + 0.5f) - as_int(0.5f)
                                             : (bits - (112 << 23) + 0xfff + (bits >> 13 & 1)) >> 13;
  return sign | rounded;
}
#endif

HOST_INLINE float from_bfloat16(unsigned short bits) { return as_float(unsigned(bits) << 16); }
HOST_INLINE unsigned short to_bfloat16(float value) {
  const unsigned bits = as_int(value);
  return value != value ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

}  // namespace host
