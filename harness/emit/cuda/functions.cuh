// Other libraries' exp and log. arithmetic/cephes.py has the same formulas for NumPy, and forms.py that of MLAS.

DEVICE float quadratic(float x, float a, float b, float c) { return add(mul(add(mul(a, x), b), x), c); }
DEVICE double quadratic(double x, double a, double b, double c) { return add(mul(add(mul(a, x), b), x), c); }
DEVICE float fused_quadratic(float x, float a, float b, float c) { return fused(fused(a, x, b), x, c); }

// The x and e for which a positive, finite argument is (1 + x) * 2^e.
template <class Real>
DEVICE Real near_one(Real argument, Real& e) {
  int exponent = 0;
  const Real m = Real(frexp(double(argument), &exponent));
  const bool is_low = m < Real(0.7071067811865476);
  e = Real(exponent - is_low);
  return add(sub(m, Real(1)), is_low ? m : Real(0));
}

// Constants: Cephes, and Eigen's GenericPacketMathFunctions.h (MPL 2.0).
DEVICE float eigen_exp(float given) {
  if (given != given) return given;
  const float x = fminf(fmaxf(given, -88.723f), 88.723f), m = floorf(add(mul(x, 1.442695041f), 0.5f));
  const float r = sub(sub(x, mul(m, 0.693359375f)), mul(m, -2.12194440e-4f)), r2 = mul(r, r);
  const float high = quadratic(r, 1.9875691500e-4f, 1.3981999507e-3f, 8.3334519073e-3f);
  const float low = quadratic(r, 4.1665795894e-2f, 1.6666665459e-1f, 5.0000001201e-1f);
  return larger(scaled_by(add(mul(add(mul(high, mul(r2, r)), low), r2), add(r, 1.0f)), int(m)), given);
}

// Constants: Cephes, and Eigen's GenericPacketMathFunctions.h (MPL 2.0).
DEVICE double eigen_exp(double given) {
  if (given != given) return given;
  const double x = fmin(fmax(given, -709.784), 709.784), m = floor(add(mul(x, 1.4426950408889634), 0.5));
  const double r = sub(sub(x, mul(m, 0.693145751953125)), mul(m, 1.42860682030941723212e-6)), r2 = mul(r, r);
  const double odd = mul(quadratic(r2, 1.26177193074810590878e-4, 3.02994407707441961300e-2, 1.0), r);
  const double high = quadratic(r2, 3.00198505138664455042e-6, 2.52448340349684104192e-3, 2.27265548208155028766e-1);
  const double even = add(mul(high, r2), 2.0);
  return larger(scaled_by(add(mul(2.0, divide(odd, sub(even, odd))), 1.0), int(m)), given);
}

// Constants: Cephes, and Eigen's GenericPacketMathFunctions.h (MPL 2.0).
DEVICE float eigen_log(float given) {
  if (!(given > 0 && given < infinity())) return log_of_special(given);
  float e = 0;
  const float x = near_one(given, e), x2 = mul(x, x), x3 = mul(x2, x);
  const float a = quadratic(x, 7.0376836292e-2f, -1.1514610310e-1f, 1.1676998740e-1f);
  const float b = quadratic(x, -1.2420140846e-1f, 1.4249322787e-1f, -1.6668057665e-1f);
  const float c = quadratic(x, 2.0000714765e-1f, -2.4999993993e-1f, 3.3333331174e-1f);
  return add(mul(e, 0.6931471806f), add(x, add(mul(-0.5f, x2), mul(quadratic(x3, a, b, c), x3))));
}

// Constants: Cephes, and Eigen's GenericPacketMathFunctions.h (MPL 2.0).
DEVICE double eigen_log(double given) {
  if (!(given > 0 && given < infinity())) return log_of_special(given);
  double e = 0;
  const double x = near_one(given, e), x2 = mul(x, x), x3 = mul(x2, x);
  const double a = quadratic(x, 1.01875663804580931796e-4, 4.97494994976747001425e-1, 4.70579119878881725854);
  const double b = quadratic(x, 1.44989225341610930846e1, 1.79368678507819816313e1, 7.70838733755885391666);
  const double c = quadratic(x, 1.0, 1.12873587189167450590e1, 4.52279145837532221105e1);
  const double d = quadratic(x, 8.29875266912776603211e1, 7.11544750618563894466e1, 2.31251620126765340583e1);
  const double series = divide(mul(add(mul(a, x3), b), x3), add(mul(c, x3), d));
  return add(mul(e, 0.6931471805599453), add(x, add(mul(-0.5, x2), series)));
}

// Constants: Cephes, and Eigen 5's GenericPacketMathFunctions.h (MPL 2.0).
DEVICE float eigen5_exp(float given) {
  if (!(given >= -104.0f)) return given != given ? given : 0.0f;
  const float x = fminf(given, 88.723f), m = floorf(add(mul(x, 1.442695041f), 0.5f));
  const float r = sub(sub(x, mul(m, 0.693359375f)), mul(m, -2.12194440e-4f)), r2 = mul(r, r);
  const float odd = add(mul(8.368944749e-3f, r2), 0.1666651815f);
  const float even = quadratic(r2, 1.374496380e-3f, 4.166965187e-2f, 0.4999998808f);
  return larger(scaled_by(add(mul(r2, add(mul(r, odd), even)), add(r, 1.0f)), int(m)), given);
}

// Constants: Eigen 5's GenericPacketMathFunctions.h (MPL 2.0).
DEVICE float eigen5_log(float given) {
  if (!(given > 0 && given < infinity())) return log_of_special(given);
  float e = 0;
  const float x = near_one(given, e), above = quadratic(x, 0.18256296349849254f, 1.0f, 1.0f);
  const float below = add(mul(quadratic(x, 0.049616247954120038f, 0.59923249590823520f, 1.5f), x), 1.0f);
  return add(mul(e, 0.6931471806f), divide(mul(x, above), below));
}

// As XLA has it on a CPU. Constants: Cephes.
DEVICE float xla_exp(float given) {
  if (given != given) return given;
  const float x = fminf(fmaxf(given, -87.8f), 88.8f), m = fminf(floorf(fused(x, 1.442695041f, 0.5f)), 127.0f);
  const float r = fused(m, 2.12194440e-4f, fused(m, -0.693359375f, x));
  float p = fused_quadratic(r, 1.9875691500e-4f, 1.3981999507e-3f, 8.3334519073e-3f);
  p = fused(fused_quadratic(r, p, 4.1665795894e-2f, 1.6666665459e-1f), r, 5.0000001201e-1f);
  return m <= -127.0f ? 0.0f : scaled_by(add(1.0f, fused(p, mul(r, r), r)), int(m));
}

// As XLA has it on a CPU. Constants: Cephes.
DEVICE float xla_log(float given) {
  if (!(given > 0 && given < infinity())) return log_of_special(given);
  float e = 0;
  const float x = near_one(given, e), x2 = mul(x, x), x3 = mul(x2, x);
  const float a = fused_quadratic(x, 7.0376836292e-2f, -1.1514610310e-1f, 1.1676998740e-1f);
  const float b = fused_quadratic(x, -1.2420140846e-1f, 1.4249322787e-1f, -1.6668057665e-1f);
  const float c = fused_quadratic(x, 2.0000714765e-1f, -2.4999993993e-1f, 3.3333331174e-1f);
  const float series = fused(fused_quadratic(x3, a, b, c), x3, mul(e, -2.12194440e-4f));
  return fused(e, 0.693359375f, add(fused(x2, -0.5f, x), series));
}

// For x <= 0, as ONNX Runtime's softmax has it under AVX-512. Constants: its mlas/lib/compute.cpp (MIT).
DEVICE float mlas_exp(float given) {
  if (given != given) return given;
  const float x = fmaxf(given, -103.9720840454f), m = sub(fused(x, 1.442695041f, kFloatShift), kFloatShift);
  const float r = fused(m, -1.42860677e-6f, fused(m, -6.93145752e-1f, x));
  float p = fused_quadratic(r, 0x1.694p-10f, 0x1.125edcp-7f, 0x1.555b5ap-5f);
  p = fused_quadratic(r, fused_quadratic(r, p, 0x1.55545p-3f, 0x1.fffff6p-2f), 1.0f, 1.0f);
  return scaled_by(p, int(m));
}

// Under AVX2 it gives 0 once the power of two is below 2^-126.
DEVICE float mlas_avx2_exp(float x) {
  return sub(fused(x, 1.442695041f, kFloatShift), kFloatShift) < -126.0f ? 0.0f : mlas_exp(x);
}
