// softmax and log_softmax of (outer, classes, inner) along the classes, with PyTorch's bits.
// One team a slice. walk, tree and phase give the order of the sum: see ordered_sum.cuh.
#include "compatible.cuh"

BLOCK_KERNEL softmax_forward(const In* x, T* y, int is_log, Index outer, Index classes,
                             Index inner, int walk, int tree, int phase) {
  const Team team(outer, classes, inner);
  const LanePlan order{walk, tree, phase};
  const Span whole{0, classes, classes};
  const Acc maximum = slice_max(team, x);
  const Acc of_lane = continue_exponentials(team, order, whole, is_log, x, maximum, 0);
  const Acc sum = combine_lanes(team, order, of_lane);
  if (is_log) write_log_softmax(team, y, x, maximum, sum);
  else write_softmax(team, whole, y, x, maximum, sum);
}

// y is the forward result as stored, g its gradient.
BLOCK_KERNEL softmax_backward(const T* y, const T* g, T* dx, int is_log, Index outer,
                              Index classes, Index inner, int walk, int tree, int phase) {
  const Team team(outer, classes, inner);
  const LanePlan order{walk, tree, phase};
  if (is_log) {
    const bool scalar = Rules::is_scalar(team);
    const Acc sum = ordered_sum(team, order, classes, [&](Acc total, Index c) {
      return add(total, widen(g[team.at(c)]));
    });
    transform(team, dx, [=](Index, Acc dy, Acc out) { return log_softmax_gradient(dy, out, sum, scalar); }, g, y);
  } else {
    const Acc sum = ordered_sum(team, order, classes, [&](Acc total, Index c) {
      return Rules::add_product(total, widen(g[team.at(c)]), widen(y[team.at(c)]), c, classes);
    });
    transform(team, dx, [=](Index, Acc dy, Acc out) { return Rules::softmax_gradient(dy, out, sum); }, g, y);
  }
}
