// The elementwise operators that PyTorch's CPU build makes rms_norm from, over (rows, length). One team a row.
// PyTorch converts halves to float32 first, so T is float or double. Nothing fuses.
#include "team.cuh"

// terms = (a * weight) * (b * scales), leaving out what is not given: the terms of each of the three sums.
BLOCK_KERNEL products(const T* a, OPTIONAL const T* weight, const T* b, OPTIONAL const T* scales, T* terms,
                      Index rows, Index length) {
  const Team team(rows, length, 1);
  const Acc scale = scales ? widen(scales[team.slice]) : Acc(1);
  const auto formula = [=](Index c, Acc left, Acc right) {
    return mul(mul(left, class_weight(weight, c)), mul(right, scale));
  };
  transform(team, terms, formula, a, b);
}

// y = (x * scale) * weight, from each row's sum of squares.
BLOCK_KERNEL rms_norm_forward(const T* x, const T* squares, OPTIONAL const T* weight, T* y, T* scales, Acc epsilon,
                              Index rows, Index length) {
  const Team team(rows, length, 1);
  const Acc scale = reciprocal_root(add(divide(widen(squares[team.slice]), Acc(length)), epsilon));
  if (team.leads()) scales[team.slice] = narrow<T>(scale);
  transform(team, y, [=](Index c, Acc value) { return mul(mul(value, scale), class_weight(weight, c)); }, x);
}

// `dots` holds each row's sum of (g * weight) * x.
BLOCK_KERNEL rms_norm_backward(const T* x, OPTIONAL const T* weight, const T* scales, const T* dots, const T* g,
                               T* dx, Index rows, Index length) {
  const Team team(rows, length, 1);
  const Acc scale = widen(scales[team.slice]), cube = mul(mul(scale, scale), scale);
  const Acc of_square = divide(mul(mul(Acc(-0.5), widen(dots[team.slice])), cube), Acc(length));
  const auto formula = [=](Index c, Acc value, Acc dy) {
    return add(mul(mul(dy, class_weight(weight, c)), scale), mul(of_square, mul(Acc(2), value)));
  };
  transform(team, dx, formula, x, g);
}
