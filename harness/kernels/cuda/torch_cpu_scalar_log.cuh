// The C library's log, which PyTorch's xlogy takes on a CPU, with the fused steps of glibc's FMA build.
// Constants: Arm optimized-routines, math/logf_data.c and log_data.c (MIT).
//
// With x = z 2^k and a c near z from a table, log x = k log 2 + log c + log1p(z / c - 1).
#pragma once
#include "log_tables.cuh"
#include "scalars.cuh"

template <class Real>
DEVICE Real log_of_special(Real x) { return x == 0 ? Real(-infinity()) : x > 0 ? x : Real(not_a_number()); }

DEVICE float scalar_log(float x) {
  if (!(x > 0 && x < infinity())) return log_of_special(x);
  const bool subnormal = x < 0x1p-126f;
  const int bits = __float_as_int(subnormal ? mul(x, 0x1p23f) : x), above = bits - 0x3f330000, k = above >> 23;
  const double* c = kFloatLogTable[above >> 19 & 15];
  const double r = fused(double(__int_as_float(bits - k * (1 << 23))), c[0], -1.0), r2 = mul(r, r);
  const double whole = fused(double(k - (subnormal ? 23 : 0)), 0x1.62e42fefa39efp-1, c[1]);
  const double series = fused(-0x1.00ea348b88334p-2, r2, fused(0x1.5575b0be00b6ap-2, r, -0x1.ffffef20a4123p-2));
  return float(fused(series, r2, add(whole, r)));
}

// log(1 + r) for r within about 1/16 of 0. Its term -r^2 / 2 is carried in a high and a low part.
DEVICE double log_near_one(double r) {
  const double r2 = mul(r, r), r3 = mul(r, r2);
  const auto three_terms = [=](double a, double b, double c) { return fused(r2, c, fused(r, b, a)); };
  double series = three_terms(0x1.c7184282ad6cap-4, -0x1.999eb43b068ffp-4, 0x1.78182f7afd085p-4);
  series = fused(r3, -0x1.5521375d145cdp-4, series);
  series = fused(r3, series, three_terms(-0x1.55555556745a7p-3, 0x1.24924a344de3p-3, -0x1.fffffa4423d65p-4));
  series = fused(r3, series, three_terms(0x1.5555555555577p-2, -0x1.ffffffffffdcbp-3, 0x1.999999995dd0cp-3));
  const double r_high = fused(-r, 0x1p27, fused(r, 0x1p27, r)), square = mul(r_high, r_high);
  const double high = fused(square, -0.5, r);
  const double low = fused(mul(-0.5, sub(r, r_high)), add(r_high, r), fused(square, -0.5, sub(r, high)));
  return add(high, fused(series, r3, low));
}

DEVICE double scalar_log(double x) {
  if (!(x > 0 && x < infinity())) return log_of_special(x);
  if (x >= 1 - 0x1p-4 && x < 1 + 0x1.09p-4) return log_near_one(sub(x, 1.0));
  const bool subnormal = x < 0x1p-1022;
  const Index bits = __double_as_longlong(subnormal ? mul(x, 0x1p52) : x), above = bits - 0x3fe6000000000000;
  const double* c = kDoubleLogTable[above >> 45 & 127];
  const double k = double((above >> 52) - (subnormal ? 52 : 0));
  const double r = fused(__longlong_as_double(bits - (above >> 52) * (1LL << 52)), c[0], -1.0), r2 = mul(r, r);
  const double whole = fused(k, 0x1.62e42fefa38p-1, c[1]), high = add(whole, r);
  const double low = fused(k, 0x1.ef35793c7673p-45, add(sub(whole, high), r));
  const double series = fused(r2, fused(r, -0x1.55575e506c89fp-3, 0x1.999b324f10111p-3),
                              fused(r, -0x1.fffffffeb459p-3, 0x1.555555551305bp-2));
  return add(fused(mul(r, r2), series, fused(r2, -0x1.0000000000001p-1, low)), high);
}
