// Where PyTorch's AVX2 build rounds. torch_cuda_rules.cuh answers the same questions for its CUDA build.
#pragma once
#include "team.cuh"
#include "torch_cpu_math.cuh"

struct Rules {
  static constexpr int kBlock = 32 / sizeof(T);  // stored elements in one AVX2 register

  // Along the last axis a lane starts from its first term. Only -0 leaves every first term as it is.
  static DEVICE Acc empty_sum() { return kColumns ? Acc(0.0) : Acc(-0.0); }

  // Columns that do not fill a register are done one at a time, with the C library's exp.
  static DEVICE bool is_scalar(const Team& team) {
    return kColumns && team.column >= team.stride - team.stride % kBlock;
  }
  // So are the last classes % 8 of a half softmax, which join the sum after the lanes have combined.
  static DEVICE Index softmax_tail(Index classes) { return kHalf && !kColumns ? classes - classes % 8 : classes; }

  static DEVICE Acc exponential(Acc x, bool scalar) { return scalar ? scalar_exp(x) : vector_exp(x); }
  static DEVICE Acc logarithm(Acc x) { return vector_log(x); }
  static DEVICE Acc log_of_sum(Acc sum) { return kColumns ? vector_log(sum) : stored(vector_log(stored(sum))); }

  // torch.exp and torch.log. Above the halves they are closed source, and the most accurate stand-in agrees most.
  static DEVICE Acc tensor_exp(Acc x) { return kHalf || x > 0 ? vector_exp(x) : scalar_exp(x); }
  static DEVICE Acc tensor_log(Acc x) { return Acc(vector_log(double(x))); }

  static DEVICE Acc probability(Acc e, Acc sum, bool scalar) {
    return kColumns ? divide(scalar ? stored(e) : e, sum) : mul(e, divide(Acc(1), sum));
  }

  // PyTorch's compiler fused the product in a float32 row's last, partial register, and nowhere else in it.
  static DEVICE Acc add_product(Acc sum, Acc g, Acc y, Index c, Index classes) {
    const bool partial = sizeof(T) == 4 && classes > kBlock && c >= classes - classes % kBlock;
    return kColumns || partial ? fused(g, y, sum) : add(sum, mul(g, y));
  }
  static DEVICE Acc softmax_gradient(Acc g, Acc y, Acc sum) { return mul(sub(g, sum), y); }

  static DEVICE Acc addend(Acc number) { return stored(number); }
  static DEVICE Acc over_number(Acc value, Index number) { return divide(value, Acc(number)); }
  static DEVICE Acc count_as_divisor(Index count) { return Acc(count); }
};
