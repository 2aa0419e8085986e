// What emitted kernels share. Each file gets only the declarations that it uses.

using Index = long long;

DEVICE float infinity() { return __int_as_float(0x7f800000); }
DEVICE float not_a_number() { return __int_as_float(0x7fc00000); }
DEVICE float larger(float a, float b) { return a > b || a != a ? a : b; }  // NaN if either is
DEVICE double larger(double a, double b) { return a > b || a != a ? a : b; }
DEVICE Index plus(Index a, Index b) { return a + b; }
DEVICE Index least(Index a, Index b) { return a < b ? a : b; }
DEVICE float magnitude(float x) { return fabsf(x); }
DEVICE double magnitude(double x) { return fabs(x); }
DEVICE float flushed(float x) { return fabsf(x) < 0x1p-126f ? 0.0f : x; }
DEVICE double flushed(double x) { return fabs(x) < 0x1p-1022 ? 0.0 : x; }
DEVICE float as_float16(float x) { return __half2float(__float2half_rn(x)); }
DEVICE float as_bfloat16(float x) { return __bfloat162float(__float2bfloat16_rn(x)); }
DEVICE float add_in_float16(float a, float b) { return as_float16(add(a, b)); }
DEVICE float add_in_bfloat16(float a, float b) { return as_bfloat16(add(a, b)); }

// x * 2^exponent, rounded once.
DEVICE float scaled_by(float x, int exponent) {
  return mul(mul(x, float_power_of_two(exponent >> 1)), float_power_of_two(exponent - (exponent >> 1)));
}
DEVICE double scaled_by(double x, int exponent) {
  return mul(mul(x, double_power_of_two(exponent >> 1)), double_power_of_two(exponent - (exponent >> 1)));
}
