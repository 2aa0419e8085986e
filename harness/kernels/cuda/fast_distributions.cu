// token_log_probs, entropy and kl_div of (rows, classes), tuned for speed. Each forward pass reads its inputs once
// and stores no log-probabilities. Rows of up to kTwoPassClasses are read a second time, from the cache.
#include "fast.cuh"
#include "pieces.cuh"

// One team a row. normalisers is (rows, 2).
BLOCK_KERNEL token_log_probs(const T* x, const Index* index, T* out, Acc* normalisers, Index rows, Index classes) {
  const Team team(rows, classes, 1);
  const Normaliser normaliser = normalise(team, classes, x);
  if (!team.leads()) return;
  reinterpret_cast<Normaliser*>(normalisers)[team.slice] = normaliser;
  const Acc shifted = sub(widen(x[team.at(index[team.slice])]), normaliser.maximum);
  out[team.slice] = narrow<T>(sub(shifted, native_log(normaliser.sum)));
}

// dx = g * (one_hot - p).
BLOCK_KERNEL token_log_probs_gradient(const T* x, const Index* index, const Acc* normalisers, const T* g, T* dx,
                                      Index rows, Index classes) {
  const Team team(rows, classes, 1);
  const Normaliser normaliser = reinterpret_cast<const Normaliser*>(normalisers)[team.slice];
  const Index chosen = index[team.slice];
  const Acc upstream = widen(g[team.slice]);
  const auto slope = [=](Index c, Acc value) { return sub(Acc(c == chosen), normaliser.probability(value)); };
  transform(team, dx, [=](Index c, Acc value) { return mul(slope(c, value), upstream); }, x);
}

// A factor of zero wins over an infinite one: a masked class, or one with no target, costs nothing.
DEVICE Acc times(Acc factor, Acc value) { return factor == 0 ? Acc(0) : mul(factor, value); }

// With z = x - maximum: the sums of exp(z) and of z exp(z).
struct Moments {
  Acc maximum, sum, weighted;

  // The same from a higher maximum, which lowers every z alike.
  DEVICE Moments from(Acc higher) const {
    const Acc drop = sub(maximum, higher), scale = native_exp(drop);
    return {higher, mul(sum, scale), times(scale, fused(sum, drop, weighted))};
  }
};

// entropy = log(sum) - weighted / sum. One team a row. moments is (rows, 3).
BLOCK_KERNEL entropy(const T* x, T* out, Acc* moments, Index rows, Index classes) {
  const Team team(rows, classes, 1);
  Moments own{lowest(), 0, 0};  // from -inf, a masked stretch would give -inf - -inf
  if (classes <= kTwoPassClasses) own.maximum = larger(own.maximum, slice_max(team, x));
  visit<kPackSize<T>>(team, 0, [&](Index c, auto width) {
    constexpr int N = decltype(width)::value;
    const Pack<Acc, N> pack = load_classes<N>(team, x, c);
    Acc maximum = own.maximum;
    each_of<N>(c, [&](Index, Acc value) { maximum = larger(maximum, value); }, pack);
    if (maximum > own.maximum) own = own.from(maximum);
    const auto terms = map_pack<N>(c, [=](Index, Acc value) { return native_exp(sub(value, maximum)); }, pack);
    const auto weigh = [=](Index, Acc value, Acc term) { return times(term, sub(value, maximum)); };
    own.sum = add(own.sum, pack_sum(terms));
    own.weighted = add(own.weighted, pack_sum(map_pack<N>(c, weigh, pack, terms)));
  });
  own = own.from(team_max(team, own.maximum));
  const Pair sums = team_sum(team, Pair{own.sum, own.weighted});
  if (!team.leads()) return;
  reinterpret_cast<Moments*>(moments)[team.slice] = {own.maximum, sums.first, sums.second};
  out[team.slice] = narrow<T>(sub(native_log(sums.first), divide(sums.second, sums.first)));
}

// dx = -g p (log p + entropy) = g p (weighted / sum - z), in which log(sum) cancels.
BLOCK_KERNEL entropy_gradient(const T* x, const Acc* moments, const T* g, T* dx, Index rows, Index classes) {
  const Team team(rows, classes, 1);
  const Moments row = reinterpret_cast<const Moments*>(moments)[team.slice];
  const Acc mean = divide(row.weighted, row.sum), factor = divide(widen(g[team.slice]), row.sum);
  const auto slope = [=](Acc z) { return times(native_exp(z), sub(mean, z)); };
  transform(team, dx, [=](Index, Acc value) { return mul(slope(sub(value, row.maximum)), factor); }, x);
}

struct Target {
  Acc q, log_q;

  DEVICE Target(Acc value, bool is_log)
      : q(is_log ? native_exp(value) : value), log_q(is_log ? value : native_log(value)) {}
};

// The tensors are flat, with one team a piece of `width` elements. Writes each term, or else each piece's sum.
BLOCK_KERNEL kl_terms(const T* x, const T* target, OPTIONAL T* terms, OPTIONAL Acc* sums, int log_target, Index count,
                      Index width) {
  const Piece piece(1, count, 1, width);
  const auto term = [=](Index, Acc log_p, Acc value) {
    const Target t(value, log_target);
    return times(t.q, sub(t.log_q, log_p));
  };
  if (terms) return transform(piece, terms, term, x, target);
  const Acc sum = team_sum(piece, lane_sum(piece, term, x, target));
  if (piece.leads()) sums[piece.slice] = sum;
}

// Writes the input's gradient, or given x the target's. With a divisor, g is the one gradient of a sum.
BLOCK_KERNEL kl_gradient(OPTIONAL const T* x, const T* target, const T* g, T* out, int log_target, Acc divisor,
                         Index count, Index width) {
  const Piece piece(1, count, 1, width);
  const Acc shared = divisor != 0 ? divide(widen(*g), divisor) : Acc(0);
  const auto upstream = [=](Index c) { return divisor != 0 ? shared : widen(g[piece.at(c)]); };
  const auto of_input = [=](Index c, Acc value) { return mul(-upstream(c), log_target ? native_exp(value) : value); };
  const auto of_target = [=](Index c, Acc value, Acc log_p) {
    const Target t(value, log_target);
    return times(log_target ? mul(upstream(c), t.q) : upstream(c), add(sub(t.log_q, log_p), Acc(1)));
  };
  if (x) transform(piece, out, of_target, target, x);
  else transform(piece, out, of_input, target);
}
