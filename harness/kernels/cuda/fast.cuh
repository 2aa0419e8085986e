// The sums along a slice that the fast numerics share. Their order depends on the slice's length alone.
#pragma once
#include "team.cuh"

// Kept as two numbers: maximum + log(sum) would lose the low bits when the maximum is large.
struct Normaliser {
  Acc maximum, sum;

  DEVICE Acc probability(Acc x) const { return mul(native_exp(sub(x, maximum)), divide(Acc(1), sum)); }
};

// Up to this many classes a slice is in the first-level cache after one read, and reading it again costs
// less than the exponentials that rescaling needs.
constexpr Index kTwoPassClasses = 256;

// The maximum stays within [lowest(), ceiling]. With a finite ceiling, +inf gives an infinite sum and not NaN.
DEVICE Normaliser normalise(const Team& team, Index classes, const T* x, Acc ceiling = infinity()) {
  if (classes <= kTwoPassClasses) {
    const Acc maximum = smaller(larger(slice_max(team, x), lowest()), ceiling);
    Acc sum = 0;
    Index c = team.lane;
    constexpr int N = 16 / sizeof(Acc);  // exponentials that overlap on a GPU, and share a vector on the host
    for (; c + (N - 1) * team.lanes < team.classes; c += N * team.lanes) {
      Pack<Acc, N> terms;
      UNROLL for (int j = 0; j < N; ++j) terms.values[j] = widen(x[team.at(c + j * team.lanes)]);
      terms = map_pack<N>(c, [=](Index, Acc value) { return native_exp(sub(value, maximum)); }, terms);
      UNROLL for (int j = 0; j < N; ++j) sum = add(sum, terms.values[j]);
    }
#pragma unroll 1
    for (; c < team.classes; c += team.lanes) sum = add(sum, native_exp(sub(widen(x[team.at(c)]), maximum)));
    return {maximum, team_sum(team, sum)};
  }
  // One pass: a lane rescales its sum whenever its maximum grows. It starts from the lowest finite number,
  // because from -inf a masked stretch would give -inf - -inf, and from zero a negative row would underflow.
  Acc own_maximum = lowest(), sum = 0;
  visit<kPackSize<T>>(team, 0, [&](Index c, auto width) {
    constexpr int N = decltype(width)::value;
    const Pack<Acc, N> pack = load_classes<N>(team, x, c);
    Acc maximum = own_maximum, of_pack = 0;
    each_of<N>(c, [&](Index, Acc value) { maximum = larger(maximum, value); }, pack);
    maximum = smaller(maximum, ceiling);
    if (maximum > own_maximum) sum = mul(sum, native_exp(sub(own_maximum, maximum)));
    own_maximum = maximum;
    const auto exponentials = map_pack<N>(c, [=](Index, Acc value) { return native_exp(sub(value, maximum)); }, pack);
    each_of<N>(c, [&](Index, Acc e) { of_pack = add(of_pack, e); }, exponentials);
    sum = add(sum, of_pack);
  });
  const Acc maximum = team_max(team, own_maximum);
  return {maximum, team_sum(team, mul(sum, native_exp(sub(own_maximum, maximum))))};
}

template <int N>
DEVICE Acc pack_sum(Pack<Acc, N> pack) {
  UNROLL for (int half = N / 2; half > 0; half /= 2)
    UNROLL for (int j = 0; j < half; ++j) pack.values[j] = add(pack.values[j], pack.values[j + half]);
  return pack.values[0];
}

// The sum of term(c, first[c], more[c]...) over this lane's share. A pack is summed apart, which shortens the chain.
template <class Term, class First, class... More>
DEVICE Acc lane_sum(const Team& team, Term term, const First* first, const More*... more) {
  Acc sum = 0;
  visit<kPackSize<First>>(team, 0, [&](Index c, auto width) {
    constexpr int N = decltype(width)::value;
    sum = add(sum, pack_sum(map_pack<N>(c, term, load_classes<N>(team, first, c), load_classes<N>(team, more, c)...)));
  });
  return sum;
}
