// The operators around the sum in PyTorch's mean and logsumexp, and the gradients of all three reductions.
// The input is (outer, length, inner), reduced over the middle axis. Each step rounds where a tensor would.
#include "compatible.cuh"
#include "pieces.cuh"

// y = totals * factor / divisor. The CPU build divides a mean, and the CUDA build multiplies it.
KERNEL scale_totals(const Acc* totals, T* y, Acc factor, Acc divisor, Index count) {
  const Index i = flat_thread();
  if (i < count) y[i] = narrow<T>(divide(mul(totals[i], factor), divisor));
}

// What logsumexp subtracts.
DEVICE T shift_for(Acc maximum) { return narrow<T>(maximum == infinity() || maximum == -infinity() ? 0 : maximum); }

// One team a row.
BLOCK_KERNEL row_shifts(const T* x, T* shifts, Index outer, Index length) {
  const Team team(outer, length, 1);
  const Acc maximum = slice_max(team, x);
  if (team.leads()) shifts[team.slice] = shift_for(maximum);
}

// One thread a column.
KERNEL column_shifts(const T* x, T* shifts, Index outer, Index length, Index inner) {
  const Index slice = flat_thread();
  if (slice >= outer * inner) return;
  const T* first = x + slice / inner * length * inner + slice % inner;
  Acc maximum = -infinity();
  for (Index i = 0; i < length; ++i) maximum = larger(maximum, widen(first[i * inner]));
  shifts[slice] = shift_for(maximum);
}

// terms = exp(x - shifts), times `factors` if given: the terms of the sum, or with y and g the gradient.
BLOCK_KERNEL shifted_exponentials(const T* x, const T* shifts, OPTIONAL const T* factors, T* terms, Index outer,
                                  Index length, Index inner, Index width) {
  const auto formula_of = [=](Index slice) {
    const Acc shift = widen(shifts[slice]), factor = factors ? widen(factors[slice]) : Acc(1);
    return [=](Acc value) { return mul(factor, stored(Rules::tensor_exp(stored(sub(value, shift))))); };
  };
  transform_slices(outer, length, inner, width, terms, formula_of, x);
}

// y = log(sums) + shifts.
KERNEL shifted_logarithms(const T* sums, const T* shifts, T* y, Index count) {
  const Index i = flat_thread();
  if (i < count) y[i] = narrow<T>(add(stored(Rules::tensor_log(widen(sums[i]))), widen(shifts[i])));
}

// dx = g / divisor along each slice.
BLOCK_KERNEL sum_gradient(const T* g, T* dx, Index divisor, Index outer, Index length, Index inner, Index width) {
  transform_slices(outer, length, inner, width, dx, [=](Index slice) {
    const Acc share = Rules::over_number(widen(g[slice]), divisor);
    return [=] { return share; };
  });
}
