// softmax and log_softmax of (outer, classes, inner) along the classes, tuned for speed. One team a slice.
#include "fast.cuh"

// normalisers (slices, 2) is written for log_softmax, whose backward pass reads it.
BLOCK_KERNEL softmax_forward(const T* x, T* y, OPTIONAL Acc* normalisers, Index outer,
                             Index classes, Index inner) {
  const Team team(outer, classes, inner);
  const Normaliser normaliser = normalise(team, classes, x);
  if (!normalisers) return transform(team, y, [=](Index, Acc value) { return normaliser.probability(value); }, x);
  if (team.leads()) reinterpret_cast<Normaliser*>(normalisers)[team.slice] = normaliser;
  const Acc log_sum = native_log(normaliser.sum);
  transform(team, y, [=](Index, Acc value) { return sub(sub(value, normaliser.maximum), log_sum); }, x);
}

// dx = (g - sum(y * g)) * y.
BLOCK_KERNEL softmax_backward(const T* y, const T* g, T* dx, Index outer, Index classes,
                              Index inner) {
  const Team team(outer, classes, inner);
  Acc own = 0;
  for_each(team, [&](Index, Acc out, Acc dy) { own = fused(out, dy, own); }, y, g);
  const Acc sum = team_sum(team, own);
  transform(team, dx, [=](Index, Acc out, Acc dy) { return mul(sub(dy, sum), out); }, y, g);
}

// The same from x, for a half type: a stored y would add its own rounding to that of dx.
BLOCK_KERNEL softmax_backward_from_logits(const T* x, const T* g, T* dx, Index outer, Index classes,
                                          Index inner) {
  const Team team(outer, classes, inner);
  const Normaliser normaliser = normalise(team, classes, x);
  Acc own = 0;
  for_each(team, [&](Index, Acc value, Acc dy) { own = fused(normaliser.probability(value), dy, own); }, x, g);
  const Acc sum = team_sum(team, own);
  transform(team, dx, [=](Index, Acc value, Acc dy) { return mul(sub(dy, sum), normaliser.probability(value)); }, x, g);
}

// dx = g - softmax(x) * sum(g). It reads x, not the stored result: exp would magnify that one's rounding.
BLOCK_KERNEL log_softmax_backward(const T* x, const Acc* normalisers, const T* g, T* dx,
                                  Index outer, Index classes, Index inner) {
  const Team team(outer, classes, inner);
  const Normaliser normaliser = reinterpret_cast<const Normaliser*>(normalisers)[team.slice];
  Acc own = 0;
  for_each(team, [&](Index, Acc dy) { own = add(own, dy); }, g);
  const Acc sum = team_sum(team, own);
  transform(team, dx, [=](Index, Acc value, Acc dy) { return fused(-normaliser.probability(value), sum, dy); }, x, g);
}
