// The elementwise operators that PyTorch builds cross_entropy from. Each rounds where a tensor of
// PyTorch's would. One thread an element. keep is 1 - label_smoothing; spread is label_smoothing / classes.
#include "compatible_labels.cuh"

KERNEL logarithm(const T* x, T* y, Index count) {
  const Index i = flat_thread();
  if (i < count) y[i] = narrow<T>(Rules::logarithm(widen(x[i])));
}

// nll_loss with reduction="none", of y (outer, classes, inner).
KERNEL pick_losses(const T* y, const Index* label, OPTIONAL const T* weight, T* loss, Index ignore_index,
                   Index outer, Index classes, Index inner) {
  const Index sample = flat_thread();
  if (sample >= outer * inner) return;
  const Index c = label[sample];
  if (c == ignore_index) {
    loss[sample] = narrow<T>(0);
    return;
  }
  const Acc picked = widen(y[(sample / inner * classes + c) * inner + sample % inner]);
  loss[sample] = narrow<T>(mul(-picked, class_weight(weight, c)));
}

// y times the soft label, times the class weight: what the loss then sums.
KERNEL weigh_terms(const T* y, OPTIONAL const T* soft_label, OPTIONAL const T* weight, T* terms, int smoothed,
                   Acc keep, Acc spread, Index outer, Index classes, Index inner) {
  const Index i = flat_thread();
  if (i >= outer * classes * inner) return;
  Acc term = widen(y[i]);
  if (soft_label) term = stored(mul(term, Smoothing{smoothed, keep, spread}.target(widen(soft_label[i]))));
  terms[i] = narrow<T>(weight ? mul(term, widen(weight[i / inner % classes])) : term);
}

// The soft label's gradient, and the terms that sum over the samples to the weight's. g is the loss's gradient.
KERNEL target_gradients(const T* y, const T* soft_label, OPTIONAL const T* weight, const T* g, OPTIONAL T* label_grad,
                        OPTIONAL T* weight_terms, int reduction, int smoothed, Acc keep, Acc spread, Index outer,
                        Index classes, Index inner) {
  const Index i = flat_thread();
  if (i >= outer * classes * inner) return;
  Acc scaled = widen(g[reduction == kNone ? i / (classes * inner) * inner + i % inner : 0]);
  if (reduction == kMean) scaled = stored(Rules::over_number(scaled, outer * inner));
  const Acc log_p = widen(y[i]), target = Smoothing{smoothed, keep, spread}.target(widen(soft_label[i]));
  const Acc of_target = stored(mul(stored(mul(-scaled, class_weight(weight, i / inner % classes))), log_p));
  if (label_grad) label_grad[i] = narrow<T>(smoothed ? mul(of_target, keep) : of_target);
  if (weight_terms) weight_terms[i] = narrow<T>(mul(-scaled, stored(mul(log_p, target))));
}

// -sums, with zero at ignored samples, over `divisor` unless that is negative.
KERNEL negate_sums(const T* sums, OPTIONAL const Index* label, T* loss, Index ignore_index, Index divisor,
                   Index count) {
  const Index i = flat_thread();
  if (i >= count) return;
  const Acc negated = label && label[i] == ignore_index ? Acc(0) : -widen(sums[i]);
  loss[i] = narrow<T>(divisor < 0 ? negated : Rules::over_number(negated, divisor));
}

// The smoothed loss, from nll_loss and the loss against a uniform target.
KERNEL blend_losses(const T* nll, const T* uniform, OPTIONAL const T* kept_weight, OPTIONAL const Index* kept_count,
                    T* loss, Acc keep, Acc spread, Index count) {
  const Index i = flat_thread();
  if (i >= count) return;
  const Acc averaged = over_kept(widen(uniform[i]), kept_weight, kept_count);
  loss[i] = narrow<T>(add(stored(mul(widen(nll[i]), keep)), stored(mul(averaged, spread))));
}

// Counts the samples that are not ignored, and lists their weights without gaps. One warp.
KERNEL list_kept(const Index* label, OPTIONAL const T* weight, OPTIONAL T* kept_weights, Index* kept_count,
                 Index ignore_index, Index samples) {
  const Index share = (samples + kWarpSize - 1) / kWarpSize;
  const Index begin = threadIdx.x * share, end = smaller(begin + share, samples);
  Index own = 0;
  for (Index sample = begin; sample < end; ++sample) own += label[sample] != ignore_index;
  Index through_here = own;
  for (int distance = 1; distance < kWarpSize; distance *= 2) {
    const Index before = __shfl_up_sync(kWholeWarp, through_here, distance);
    if (threadIdx.x >= distance) through_here += before;
  }
  if (threadIdx.x == kWarpSize - 1) *kept_count = through_here;
  if (!weight) return;
  for (Index sample = begin, place = through_here - own; sample < end; ++sample)
    if (label[sample] != ignore_index) kept_weights[place++] = weight[label[sample]];
}
