// cross_entropy and nll_loss of (outer, classes, inner), fused: no log-probabilities are ever stored.
// A slice's loss is -sum(target * log p), where target is the label, smoothed, times the class weight.
#include "fast.cuh"

// All that the backward pass needs of a slice, beside the inputs. fast.py gives its size.
struct SliceRecord {
  Normaliser normaliser;
  Acc mass;  // the sum of the targets
  Acc loss;
};

struct Targets {
  const T* weight;
  Acc keep, spread;  // 1 - label_smoothing, and label_smoothing / classes

  DEVICE Acc of(Index c, Acc label) const { return mul(fused(label, keep, spread), class_weight(weight, c)); }
};

// -log p of one class.
DEVICE Acc surprise_of(Acc x, int input_kind, Acc maximum, Acc log_sum) {
  return input_kind == kProbabilities ? -native_log(x) : sub(log_sum, sub(x, maximum));
}

// One team a slice. Exactly one of label and soft_label is given; `loss` only for reduction="none".
BLOCK_KERNEL slice_losses(const T* x, OPTIONAL const Index* label, OPTIONAL const T* soft_label,
                          OPTIONAL const T* weight, Acc* records, OPTIONAL T* loss, int input_kind,
                          Index ignore_index, Acc keep, Acc spread, Index outer, Index classes,
                          Index inner) {
  const Team team(outer, classes, inner);
  const Targets targets{weight, keep, spread};
  const Index target = label ? label[team.slice] : -1;
  const bool ignored = label && target == ignore_index;
  const Normaliser normaliser = input_kind == kLogits ? normalise(team, classes, x) : Normaliser{0, 1};
  const Acc log_sum = native_log(normaliser.sum);
  const auto surprise = [=](Acc value) { return surprise_of(value, input_kind, normaliser.maximum, log_sum); };

  Acc mass = 0, total = 0;
  if (soft_label || spread != 0) {
    const auto gather = [&](Index c, Acc value, Acc share) {
      const Acc t = targets.of(c, share);
      mass = add(mass, t);
      if (t != 0) total = add(total, mul(t, surprise(value)));  // a masked class with no target costs nothing
    };
    if (soft_label) for_each(team, gather, x, soft_label);
    else for_each(team, [&](Index c, Acc value) { gather(c, value, c == target); }, x);
    mass = team_sum(team, mass);
    total = team_sum(team, total);
  } else if (team.leads() && !ignored) {
    mass = class_weight(weight, target);
    if (mass != 0) total = mul(mass, surprise(widen(x[team.at(target)])));
  }
  if (!team.leads()) return;
  if (ignored) total = 0;
  reinterpret_cast<SliceRecord*>(records)[team.slice] = {normaliser, mass, total};
  if (loss) loss[team.slice] = narrow<T>(total);
}

// Sums in double, so that no dtype overflows or drifts before the division.
DEVICE void finish_total(double sum, double weights, double* partials, T* loss, Acc* denominator, int reduction) {
  sum = reduce_by_warps(sum, 0.0, Add());
  weights = reduce_by_warps(weights, 0.0, Add());
  if (threadIdx.x != 0) return;
  if (gridDim.x > 1) {
    partials[2 * blockIdx.x] = sum;
    partials[2 * blockIdx.x + 1] = weights;
    return;
  }
  *denominator = reduction == kMean ? Acc(weights) : Acc(1);
  *loss = narrow<T>(Acc(reduction == kMean ? divide(sum, weights) : sum));
}

// The sum or mean of the slices' losses. More than one block leaves partials (blocks, 2) for total_partials.
BLOCK_KERNEL total_losses(const Acc* records, OPTIONAL const Index* label, OPTIONAL const T* weight,
                          OPTIONAL double* partials, T* loss, Acc* denominator, int reduction,
                          Index ignore_index, Index samples) {
  double sum = 0, weights = 0;
  for (Index sample = flat_thread(); sample < samples; sample += Index(gridDim.x) * blockDim.x) {
    if (label && label[sample] == ignore_index) continue;
    sum = add(sum, double(reinterpret_cast<const SliceRecord*>(records)[sample].loss));
    weights = add(weights, label ? double(class_weight(weight, label[sample])) : 1.0);
  }
  finish_total(sum, weights, partials, loss, denominator, reduction);
}

// One block, with a thread for each partial.
BLOCK_KERNEL total_partials(const double* partials, T* loss, Acc* denominator, int reduction,
                            Index count) {
  const bool has_one = threadIdx.x < count;
  finish_total(has_one ? partials[2 * threadIdx.x] : 0, has_one ? partials[2 * threadIdx.x + 1] : 0, nullptr, loss,
               denominator, reduction);
}

// dx = (p * mass - target) * g / denominator for logits. There is a denominator unless reduction="none".
struct SliceGradient {
  SliceRecord record;
  Acc scale;
  int input_kind;

  DEVICE SliceGradient(const Acc* records, const T* g, const Acc* denominator, Index slice, int input_kind)
      : record(reinterpret_cast<const SliceRecord*>(records)[slice]),
        scale(denominator ? divide(widen(*g), *denominator) : widen(g[slice])),
        input_kind(input_kind) {}

  DEVICE Acc of(Acc x, Acc target) const {
    if (input_kind == kLogits) return mul(fused(record.normaliser.probability(x), record.mass, -target), scale);
    if (target == 0) return 0;
    return mul(input_kind == kProbabilities ? divide(-target, x) : -target, scale);
  }
};

// One team a slice.
BLOCK_KERNEL hard_label_gradient(const T* x, const Index* label, OPTIONAL const T* weight,
                                 const Acc* records, const T* g, OPTIONAL const Acc* denominator,
                                 T* dx, int input_kind, Index ignore_index, Acc keep, Acc spread,
                                 Index outer, Index classes, Index inner) {
  const Team team(outer, classes, inner);
  const Index target = label[team.slice];
  if (target == ignore_index) return transform(team, dx, [](Index) { return Acc(0); });
  const SliceGradient gradient(records, g, denominator, team.slice, input_kind);
  const Targets targets{weight, keep, spread};
  if (spread != 0)
    return transform(team, dx, [=](Index c, Acc value) { return gradient.of(value, targets.of(c, c == target)); }, x);
  const Acc at_target = gradient.record.mass;
  transform(team, dx, [=](Index c, Acc value) { return gradient.of(value, c == target ? at_target : 0); }, x);
}

// A flat grid, one thread for each pack of dx: nothing is reduced, so no shape of tensor starves it.
KERNEL soft_label_gradient(const T* x, const T* soft_label, OPTIONAL const T* weight, const Acc* records, const T* g,
                           OPTIONAL const Acc* denominator, T* dx, int input_kind, Acc keep, Acc spread, Index outer,
                           Index classes, Index inner) {
  const Targets targets{weight, keep, spread};
  const auto write = [&](Index i, auto width) {
    constexpr int N = decltype(width)::value;
    const Index run = kColumns ? i / inner : i, row = run / classes;
    const SliceGradient gradient(records, g, denominator, kColumns ? row * inner + (i - run * inner) : row, input_kind);
    const auto formula = [&](Index c, Acc value, Acc share) { return gradient.of(value, targets.of(c, share)); };
    store_pack<N>(dx + i, run - row * classes, formula, load<N>(x + i), load<N>(soft_label + i));
  };
  const Index first = flat_thread() * kPackSize<T>, end = smaller(first + kPackSize<T>, outer * classes * inner);
  if (first >= end) return;
  if (first % classes + kPackSize<T> <= classes) return write(first, Width<kPackSize<T>>());
  for (Index i = first; i < end; ++i) write(i, Width<1>());  // the pack straddles two rows
}

// The soft label's gradient, and the terms that sum over the samples to the weight's. One thread an element.
KERNEL target_gradients(const T* x, const T* soft_label, OPTIONAL const T* weight, const Acc* records, const T* g,
                        OPTIONAL const Acc* denominator, OPTIONAL T* label_grad, OPTIONAL Acc* weight_terms,
                        int input_kind, Acc keep, Acc spread, Index outer, Index classes, Index inner) {
  const Index i = flat_thread();
  if (i >= outer * classes * inner) return;
  const SliceGradient gradient(records, g, denominator, i / (classes * inner) * inner + i % inner, input_kind);
  const Normaliser normaliser = gradient.record.normaliser;
  const Acc cost = surprise_of(widen(x[i]), input_kind, normaliser.maximum, native_log(normaliser.sum));
  const auto times_cost = [=](Acc factor) { return factor == 0 ? Acc(0) : mul(mul(factor, cost), gradient.scale); };
  if (label_grad) label_grad[i] = narrow<T>(times_cost(mul(keep, class_weight(weight, i / inner % classes))));
  if (weight_terms) weight_terms[i] = times_cost(fused(widen(soft_label[i]), keep, spread));
}
