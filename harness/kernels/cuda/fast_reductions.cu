// sum, mean and logsumexp of (outer, length, inner) over the middle axis, tuned for speed. One team a piece.
// Order: a lane chains its packs, the lanes halve, and a second launch does the same to the pieces' results,
// which lie in `partials` (outer, pieces, inner). A slice of one piece has no partials.
#include "fast.cuh"
#include "pieces.cuh"

// y = sum / divisor.
BLOCK_KERNEL sum_pieces(const In* x, T* y, OPTIONAL Acc* partials, Acc divisor, Index outer, Index length,
                        Index inner, Index width) {
  const Piece piece(outer, length, inner, width);
  const Acc sum = team_sum(piece, lane_sum(piece, [](Index, Acc value) { return value; }, x));
  if (!piece.leads()) return;
  if (partials) partials[piece.slice] = sum;
  else y[piece.slice] = narrow<T>(divide(sum, divisor));
}

// Sums in double: a lane may have thousands of pieces to chain.
BLOCK_KERNEL sum_partials(const Acc* partials, T* y, Acc divisor, Index outer, Index pieces, Index inner) {
  const Team team(outer, pieces, inner);
  double own = 0;
  for (Index c = team.lane; c < team.classes; c += team.lanes) own = add(own, double(partials[team.at(c)]));
  const Acc sum = team_sum(team, Acc(own));
  if (team.leads()) y[team.slice] = narrow<T>(divide(sum, divisor));
}

DEVICE void finish_logsumexp(Normaliser normaliser, Index slice, T* y, Acc* normalisers) {
  reinterpret_cast<Normaliser*>(normalisers)[slice] = normaliser;
  if (y) y[slice] = narrow<T>(add(normaliser.maximum, native_log(normaliser.sum)));
}

// Writes each piece's Normaliser, and y if the piece is the whole slice.
BLOCK_KERNEL logsumexp_pieces(const T* x, OPTIONAL T* y, Acc* normalisers, Index outer, Index length, Index inner,
                              Index width) {
  const Piece piece(outer, length, inner, width);
  const Normaliser normaliser = normalise(piece, width, x, -lowest());
  if (piece.leads()) finish_logsumexp(normaliser, piece.slice, y, normalisers);
}

BLOCK_KERNEL logsumexp_partials(const Acc* partials, T* y, Acc* normalisers, Index outer, Index pieces, Index inner) {
  const Team team(outer, pieces, inner);
  const Normaliser* of_piece = reinterpret_cast<const Normaliser*>(partials);
  Acc maximum = lowest();
  for (Index c = team.lane; c < team.classes; c += team.lanes) maximum = larger(maximum, of_piece[team.at(c)].maximum);
  maximum = team_max(team, maximum);
  double own = 0;
  for (Index c = team.lane; c < team.classes; c += team.lanes) {
    const Normaliser part = of_piece[team.at(c)];
    own = add(own, double(mul(part.sum, native_exp(sub(part.maximum, maximum)))));
  }
  const Acc sum = team_sum(team, Acc(own));
  if (team.leads()) finish_logsumexp({maximum, sum}, team.slice, y, normalisers);
}

// dx = g / divisor along each slice. This kernel and the next are launched with COLUMNS=0 for every axis.
BLOCK_KERNEL sum_gradient(const T* g, T* dx, Acc divisor, Index outer, Index length, Index inner, Index width) {
  transform_slices(outer, length, inner, width, dx, [=](Index slice) {
    const Acc share = divide(widen(g[slice]), divisor);
    return [=] { return share; };
  });
}

// dx = g * softmax(x). It reads the normalisers, not the stored result: exp would magnify that one's rounding.
BLOCK_KERNEL logsumexp_gradient(const T* x, const Acc* normalisers, const T* g, T* dx, Index outer, Index length,
                                Index inner, Index width) {
  const auto formula_of = [=](Index slice) {
    const Normaliser normaliser = reinterpret_cast<const Normaliser*>(normalisers)[slice];
    const Acc maximum = normaliser.maximum, factor = divide(widen(g[slice]), normaliser.sum);
    return [=](Acc value) { return mul(native_exp(sub(value, maximum)), factor); };
  };
  transform_slices(outer, length, inner, width, dx, formula_of, x);
}
