// Slices cut into pieces of `width` classes, one team a piece, so that a few long slices still fill a GPU.
#pragma once
#include "team.cuh"

DEVICE Index piece_count(Index length, Index width) { return length > width ? (length + width - 1) / width : 1; }

// As a Team it is a slice of (outer, pieces, width, inner); the last piece may be shorter.
struct Piece : Team {
  Index row, first;  // its place along `outer`, and its first class

  DEVICE Piece(Index outer, Index length, Index inner, Index width)
      : Team(outer * piece_count(length, width), width, inner) {
    const Index pieces = piece_count(length, width), run = kColumns ? slice / inner : slice;
    row = pieces == 1 ? run : run / pieces;
    first = (run - row * pieces) * width;
    offset = (row * length + first) * inner + column;
    classes = active ? smaller(width, length - first) : 0;
  }
};

// out[i] = formula_of(s)(inputs[i]...) over (outer, length, inner), where s is the slice of element i.
// Teams take pieces of the last axis whichever is reduced, so every access is coalesced. For COLUMNS=0.
template <class FormulaOf, class... Inputs>
DEVICE void transform_slices(Index outer, Index length, Index inner, Index width, T* out, FormulaOf formula_of,
                             const Inputs*... inputs) {
  if (inner == 1) {
    const Piece piece(outer, length, 1, width);
    const auto formula = formula_of(piece.row);
    transform(piece, out, [=](Index, auto... values) { return formula(values...); }, inputs...);
  } else {
    const Piece piece(outer * length, inner, 1, width);
    const Index first = piece.row / length * inner + piece.first;
    transform(piece, out, [=](Index c, auto... values) { return formula_of(first + c)(values...); }, inputs...);
  }
}
