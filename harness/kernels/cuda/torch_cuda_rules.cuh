// Where PyTorch's CUDA build rounds. torch_cpu_rules.cuh answers the same questions for its AVX2 build.
#pragma once
#include "team.cuh"

struct Rules {
  static DEVICE Acc empty_sum() { return 0; }

  // No element is treated differently from its neighbours.
  static DEVICE bool is_scalar(const Team&) { return false; }
  static DEVICE Index softmax_tail(Index classes) { return classes; }

  static DEVICE Acc exponential(Acc x, bool) { return native_exp(x); }
  static DEVICE Acc logarithm(Acc x) { return native_log(x); }
  static DEVICE Acc log_of_sum(Acc sum) { return native_log(sum); }
  static DEVICE Acc tensor_exp(Acc x) { return native_exp(x); }
  static DEVICE Acc tensor_log(Acc x) { return native_log(x); }
  static DEVICE Acc probability(Acc e, Acc sum, bool) { return divide(e, sum); }

  // g * y is a tensor of its own, so it is rounded, and the gradient is not (g - sum) * y.
  static DEVICE Acc add_product(Acc sum, Acc g, Acc y, Index, Index) { return add(sum, stored(mul(g, y))); }
  static DEVICE Acc softmax_gradient(Acc g, Acc y, Acc sum) { return fused(-y, sum, stored(mul(g, y))); }

  // A Python number stays in the accumulator type, and dividing by one multiplies by its reciprocal.
  // A count is a tensor, and is converted to the other operand's type.
  static DEVICE Acc addend(Acc number) { return number; }
  static DEVICE Acc over_number(Acc value, Index number) { return mul(value, Acc(divide(1.0, double(number)))); }
  static DEVICE Acc count_as_divisor(Index count) { return stored(Acc(count)); }
};
