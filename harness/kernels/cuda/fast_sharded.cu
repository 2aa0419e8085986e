// One rank's steps of the vocabulary-parallel loss, between all-reduces. One team a row.
// x is (outer, classes), the vocabulary's columns from first_class on.
#include "fast.cuh"

BLOCK_KERNEL shard_maximum(const T* x, Acc* maxima, Index outer, Index classes) {
  const Team team(outer, classes, 1);
  const Acc maximum = slice_max(team, x);
  if (team.leads()) maxima[team.slice] = maximum;
}

// totals is (2, outer), or (3, outer) with smoothing. With z = x - maximum its rows are this shard's sum of
// exp z, z at the label if it is here, and the sum of z.
BLOCK_KERNEL shard_totals(const T* x, const Index* label, const Acc* maxima, Acc* totals,
                          int smoothed, Index first_class, Index outer, Index classes) {
  const Team team(outer, classes, 1);
  const Acc maximum = maxima[team.slice];
  Acc exponentials = 0, shifted = 0;
  for_each(team, [&](Index, Acc value) {
    exponentials = add(exponentials, native_exp(sub(value, maximum)));
    shifted = add(shifted, sub(value, maximum));
  }, x);
  exponentials = team_sum(team, exponentials);
  if (smoothed) shifted = team_sum(team, shifted);
  if (!team.leads()) return;
  const Index target = label[team.slice];
  const bool here = target >= first_class && target < first_class + classes;
  totals[team.slice] = exponentials;
  totals[outer + team.slice] = here ? sub(widen(x[team.at(target - first_class)]), maximum) : Acc(0);
  if (smoothed) totals[2 * outer + team.slice] = shifted;
}

BLOCK_KERNEL shard_results(const T* x, const Index* label, const Acc* maxima, const Acc* totals,
                           T* softmax, T* loss, Index ignore_index, int smoothed, Acc keep,
                           Acc spread, Index outer, Index classes) {
  const Team team(outer, classes, 1);
  const Normaliser normaliser{maxima[team.slice], totals[team.slice]};
  transform(team, softmax, [=](Index, Acc value) { return normaliser.probability(value); }, x);
  if (!team.leads()) return;
  Acc expected = keep != 0 ? mul(keep, totals[outer + team.slice]) : Acc(0);  // of z, under the smoothed label
  if (smoothed) expected = fused(spread, totals[2 * outer + team.slice], expected);
  loss[team.slice] = narrow<T>(label[team.slice] == ignore_index ? Acc(0) : sub(native_log(normaliser.sum), expected));
}

// dx = (softmax - the smoothed label) * g. x is the softmax, or half logits that come with maxima and totals.
BLOCK_KERNEL shard_gradient(const T* x, OPTIONAL const Acc* maxima, OPTIONAL const Acc* totals,
                            const Index* label, const T* g, T* dx, Index ignore_index, Acc keep,
                            Acc spread, Index first_class, Index outer, Index classes) {
  const Team team(outer, classes, 1);
  const Index target = label[team.slice];
  if (target == ignore_index) return transform(team, dx, [](Index) { return Acc(0); });
  const Acc scale = widen(g[team.slice]);
  const bool from_logits = sizeof(T) < sizeof(Acc) && maxima;  // a wide type needs no exp, and double would spill
  const Normaliser normaliser = from_logits ? Normaliser{maxima[team.slice], totals[team.slice]} : Normaliser{0, 1};
  transform(team, dx, [=](Index c, Acc value) {
    const Acc p = from_logits ? normaliser.probability(value) : value;
    return mul(sub(p, c + first_class == target ? add(keep, spread) : spread), scale);
  }, x);
}
