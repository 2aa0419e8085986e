// layer_norm and rms_norm of (rows, length), tuned for speed. One team a row, which stays in cache between passes.
// `centred` is 1 for layer_norm. The weight and bias have the type In.
#include "fast.cuh"

// All that the backward pass needs of a row. fast_norms.py gives its size.
// The mean is `mean` + `correction`: one number would lose the deviations' low bits when the mean is large.
struct RowScale {
  Acc mean, correction, scale;

  DEVICE Acc normalised(Acc x) const { return mul(sub(sub(x, mean), correction), scale); }
};

// The team's sums of x - centre and of its square.
DEVICE Pair deviation_sums(const Team& team, const T* x, Acc centre) {
  Pair own = {};
  visit<kPackSize<T>>(team, 0, [&](Index c, auto width) {
    constexpr int N = decltype(width)::value;
    const auto gaps = map_pack<N>(c, [=](Index, Acc value) { return sub(value, centre); }, load_classes<N>(team, x, c));
    own = add(own, Pair{pack_sum(gaps), pack_sum(map_pack<N>(c, [](Index, Acc gap) { return mul(gap, gap); }, gaps))});
  });
  return team_sum(team, own);
}

// E[x^2] - E[x]^2 takes one pass, and loses under a bit while the mean is within half a standard deviation
// of zero. Any other row is read again, about that mean. So is every row that shares a warp: its lanes must agree.
DEVICE RowScale measure(const Team& team, const T* x, bool centred, Acc length, Acc epsilon) {
  Acc mean = 0;
#pragma unroll 1
  for (int pass = 0;; ++pass) {
    const Pair sums = deviation_sums(team, x, mean);
    const Acc correction = centred ? divide(sums.first, length) : Acc(0);
    const Acc variance = fused(-correction, correction, divide(sums.second, length));
    const bool harmless = mul(Acc(4), mul(correction, correction)) <= variance && variance < infinity();
    if (!centred || pass == 1 || (harmless && team.lanes >= kWarpSize))
      return {mean, correction, reciprocal_root(add(larger(variance, Acc(0)), epsilon))};
    mean = correction;
  }
}

template <int N>
DEVICE Pack<Acc, N> load_parameter(const In* values, Index c, Acc otherwise) {
  return values ? load<N>(values + c) : map_pack<N>(c, [=](Index) { return otherwise; });
}

BLOCK_KERNEL norm_forward(const T* x, OPTIONAL const In* weight, OPTIONAL const In* bias, T* y, Acc* scales,
                          int centred, Acc epsilon, Index rows, Index length) {
  const Team team(rows, length, 1);
  const RowScale row = measure(team, x, centred, Acc(length), epsilon);
  if (team.leads()) reinterpret_cast<RowScale*>(scales)[team.slice] = row;
  const auto formula = [=](Index, Acc value, Acc w, Acc b) { return fused(row.normalised(value), w, b); };
  visit<kPackSize<T>>(team, unaligned_head(team, y), [&](Index c, auto width) {
    constexpr int N = decltype(width)::value;
    store_pack<N>(y + team.at(c), c, formula, load<N>(x + team.at(c)), load_parameter<N>(weight, c, 1),
                  load_parameter<N>(bias, c, -0.0f));
  });
}

// With z the normalised row and h = g * weight: dx = (h - mean(h) - z * mean(h * z)) * scale.
// rms_norm has no mean(h).
BLOCK_KERNEL norm_backward(const T* x, OPTIONAL const In* weight, const Acc* scales, const T* g, T* dx, int centred,
                           Index rows, Index length) {
  const Team team(rows, length, 1);
  const RowScale row = reinterpret_cast<const RowScale*>(scales)[team.slice];
  Acc plain = 0, along = 0;
  visit<kPackSize<T>>(team, 0, [&](Index c, auto width) {
    constexpr int N = decltype(width)::value;
    const auto weigh = [](Index, Acc dy, Acc w) { return mul(dy, w); };
    const auto project = [=](Index, Acc h, Acc value) { return mul(h, row.normalised(value)); };
    const auto h = map_pack<N>(c, weigh, load_classes<N>(team, g, c), load_parameter<N>(weight, c, 1));
    plain = add(plain, pack_sum(h));
    along = add(along, pack_sum(map_pack<N>(c, project, h, load_classes<N>(team, x, c))));
  });
  const Pair sums = team_sum(team, Pair{plain, along});
  const Acc offset = centred ? divide(sums.first, Acc(length)) : Acc(0), slope = divide(sums.second, Acc(length));
  const auto formula = [=](Index, Acc value, Acc dy, Acc w) {
    return mul(fused(-row.normalised(value), slope, sub(mul(dy, w), offset)), row.scale);
  };
  visit<kPackSize<T>>(team, unaligned_head(team, dx), [&](Index c, auto width) {
    constexpr int N = decltype(width)::value;
    store_pack<N>(dx + team.at(c), c, formula, load<N>(x + team.at(c)), load<N>(g + team.at(c)),
                  load_parameter<N>(weight, c, 1));
  });
}

// The sums of g * z and of g over each run of `height` rows, into partials (2, runs, length).
// One thread for each pack of columns in a run.
KERNEL parameter_partials(const T* x, const Acc* scales, const T* g, Acc* partials, Index rows, Index length,
                          Index height, Index runs) {
  constexpr int kPack = kPackSize<T>;
  const Index packs = (length + kPack - 1) / kPack, run = flat_thread() / packs, first = flat_thread() % packs * kPack;
  if (run >= runs) return;
  const auto sum_columns = [&](Index c, auto width) {
    constexpr int N = decltype(width)::value;
    Pack<Acc, N> of_weight = {}, of_bias = {};
    for (Index i = run * height; i < smaller(rows, (run + 1) * height); ++i) {
      const RowScale row = reinterpret_cast<const RowScale*>(scales)[i];
      const Pack<Acc, N> dy = load<N>(g + i * length + c);
      const auto step = [=](Index, Acc sum, Acc upstream, Acc value) {
        return fused(upstream, row.normalised(value), sum);
      };
      of_weight = map_pack<N>(c, step, of_weight, dy, load<N>(x + i * length + c));
      of_bias = map_pack<N>(c, [](Index, Acc sum, Acc upstream) { return add(sum, upstream); }, of_bias, dy);
    }
    UNROLL for (int j = 0; j < N; ++j) {
      partials[run * length + c + j] = of_weight.values[j];
      partials[(runs + run) * length + c + j] = of_bias.values[j];
    }
  };
  if (first + kPack <= length) return sum_columns(first, Width<kPack>());
  for (Index c = first; c < length; ++c) sum_columns(c, Width<1>());
}
