// The additions around fused_rms_norm, over (rows, length). One team a row.
#include "team.cuh"

// y = (x + bias) + residual, rounded once. bias is (length,), and at least one of the two is given.
BLOCK_KERNEL add_rows(const T* x, OPTIONAL const Acc* bias, OPTIONAL const T* residual, T* y, Index rows,
                      Index length) {
  const Team team(rows, length, 1);
  const auto biased = [=](Index c, Acc value) { return bias ? add(value, bias[c]) : value; };
  if (!residual) return transform(team, y, biased, x);
  transform(team, y, [=](Index c, Acc value, Acc other) { return add(biased(c, value), other); }, x, residual);
}
