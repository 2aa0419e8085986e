// The steps of softmax and log_softmax as PyTorch takes them, over the rules of the build being matched.
#pragma once
#include "ordered_sum.cuh"

#if TORCH_CUDA
#include "torch_cuda_rules.cuh"
#else
#include "torch_cpu_rules.cuh"
#endif

// The classes [begin, end) of `classes` that a tensor holds: all of them, or one rank's shard.
struct Span {
  Index begin, end, classes;
};

// sum = step(sum, c) over a whole slice.
template <class Step>
DEVICE Acc ordered_sum(const Team& team, LanePlan order, Index classes, Step step) {
  const auto run = [&](Acc sum, Index c, int pitch, auto width) {
    UNROLL for (int j = 0; j < decltype(width)::value; ++j) sum = step(sum, c + j * pitch);
    return sum;
  };
  return combine_lanes(team, order, continue_lane(team, order, classes, 0, classes, Rules::empty_sum(), run));
}

// Carries this lane's share of the sum of exp(x - maximum) across the span.
DEVICE Acc continue_exponentials(const Team& team, LanePlan order, Span span, bool is_log, const In* x, Acc maximum,
                                 Acc sum) {
  const auto shifted = [&](Index c) { return sub(Acc(widen(x[team.at(c - span.begin)])), maximum); };
  const Index tail = is_log ? span.classes : Rules::softmax_tail(span.classes);
  const bool scalar = Rules::is_scalar(team);
  const auto run = [&](Acc total, Index c, int pitch, auto width) {
    constexpr int N = decltype(width)::value;
    Pack<Acc, N> terms;
    UNROLL for (int j = 0; j < N; ++j) terms.values[j] = shifted(c + j * pitch);
    terms = map_pack<N>(c, [=](Index, Acc z) { return Rules::exponential(z, scalar); }, terms);
    UNROLL for (int j = 0; j < N; ++j) total = add(total, terms.values[j]);
    return total;
  };
  sum = continue_lane(team, order, span.classes, span.begin, smaller(span.end, tail), sum, run);
  if (TORCH_CUDA) return sum;  // it has no tail, and the compiler cannot tell
  if (tail >= span.begin && tail < span.end) {
    // Lane 0 goes on from the total. The others hold zero, so combining again changes nothing.
    const Acc total = combine_lanes(team, order, sum);
    sum = team.lane == 0 ? total : 0;
  }
  if (team.leads())
    for (Index c = larger(tail, span.begin); c < span.end; ++c) sum = add(sum, Rules::exponential(shifted(c), true));
  return sum;
}

// Rounds as (x - max) - log(sum). Adding max to log(sum) first loses the low bits when max is large.
DEVICE void write_log_softmax(const Team& team, T* y, const In* x, Acc maximum, Acc sum) {
  const Acc log_sum = Rules::log_of_sum(sum);
  transform(team, y, [=](Index, Acc value) { return sub(sub(value, maximum), log_sum); }, x);
}

DEVICE void write_softmax(const Team& team, Span span, T* y, const In* x, Acc maximum, Acc sum) {
  const bool scalar = Rules::is_scalar(team);
  const auto probability = [=](Acc value, bool scalar_exp) {
    return Rules::probability(Rules::exponential(sub(value, maximum), scalar_exp), sum, scalar);
  };
  if (TORCH_CUDA) return transform(team, y, [=](Index, Acc value) { return probability(value, false); }, x);
  Team body = team;
  body.classes = larger<Index>(0, smaller(team.classes, Rules::softmax_tail(span.classes) - span.begin));
  transform(body, y, [=](Index, Acc value) { return probability(value, scalar); }, x);
  for (Index c = body.classes + team.lane; c < team.classes; c += team.lanes)
    y[team.at(c)] = narrow<T>(probability(widen(x[team.at(c)]), true));
}

// `sum` is the slice's sum of `g`.
DEVICE Acc log_softmax_gradient(Acc g, Acc y, Acc sum, bool scalar) {
  return fused(-Rules::exponential(y, scalar), sum, g);
}
