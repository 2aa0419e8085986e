// One rank's steps of the vocabulary-parallel loss, with the bits of PyTorch on the joined tensor.
// x is (outer, classes), the columns from first_class on, of all_classes. One team a row.
#include "compatible.cuh"

// Carries the lanes' running sums of exp(x - maximum), (outer, lanes), across this shard. The last shard
// combines them into `sums`. The team is the one that PyTorch would use for the whole row.
BLOCK_KERNEL relay_exponentials(const T* x, const Acc* maxima, Acc* progress, Acc* sums, int is_log,
                                Index first_class, Index all_classes, Index outer, Index classes,
                                int walk, int tree, int phase) {
  const Team team(outer, classes, 1);
  const LanePlan order{walk, tree, phase};
  const Span span{first_class, first_class + classes, all_classes};
  Acc& saved = progress[team.slice * team.lanes + team.lane];
  Acc sum = team.active && first_class > 0 ? saved : Acc(0);
  sum = continue_exponentials(team, order, span, is_log, x, maxima[team.slice], sum);
  if (span.end < all_classes) {
    if (team.active) saved = sum;
    return;
  }
  sum = combine_lanes(team, order, sum);
  if (team.leads()) sums[team.slice] = sum;
}

// PyTorch's softmax and log_softmax each add in their own order, hence two sums.
// `picked` gets the row's loss on the rank that holds the label; elsewhere -0, which changes no sum.
BLOCK_KERNEL shard_results(const T* x, const Index* label, const Acc* maxima, const Acc* log_sums,
                           const Acc* sums, T* log_softmax, T* softmax, Acc* picked,
                           Index ignore_index, Index first_class, Index all_classes, Index outer,
                           Index classes) {
  const Team team(outer, classes, 1);
  const Acc maximum = maxima[team.slice];
  write_log_softmax(team, log_softmax, x, maximum, log_sums[team.slice]);
  write_softmax(team, {first_class, first_class + classes, all_classes}, softmax, x, maximum, sums[team.slice]);
  if (!team.leads()) return;
  const Index target = label[team.slice];
  Acc loss = target == ignore_index ? Acc(0.0) : Acc(-0.0);
  if (target != ignore_index && target >= first_class && target < first_class + classes) {
    const Acc shifted = sub(widen(x[team.at(target - first_class)]), maximum);
    loss = -stored(sub(shifted, Rules::log_of_sum(log_sums[team.slice])));
  }
  picked[team.slice] = loss;
}
