#pragma once

#include <gestalt/kernels/geometry.hpp>

#include <algorithm>

namespace gestalt::kernels::cpu {

/// The i-th of `pieces` nearly equal parts of [0, size).
inline Range piece_of(Index size, Index pieces, Index i) { return {size * i / pieces, size * (i + 1) / pieces}; }

/// Where a pixel's values begin in what is read (a) and in what is written (c).
struct Row {
  Index a, c;
};

/// A box of pixels in a batch of images.
struct Block {
  Range images, rows, columns;

  Index pixels() const { return images.size() * rows.size() * columns.size(); }
};

/// Cuts a batch into even blocks of about `pixels` pixels: groups of small images, bands of large ones, or pieces
/// of a very long row. Each block's pixels lie next to each other in memory.
class Blocks {
 public:
  Blocks(Index images, Index rows, Index columns, Index pixels)
      : images_(images, pixels / (rows * columns)), rows_(rows, pixels / columns), columns_(columns, pixels) {}

  Index count() const { return images_.pieces * rows_.pieces * columns_.pieces; }

  Block operator[](Index i) const {
    const Index band = i / columns_.pieces;
    return {images_[band / rows_.pieces], rows_[band % rows_.pieces], columns_[i % columns_.pieces]};
  }

 private:
  struct Cut {
    Index size, pieces;

    Cut(Index whole, Index longest) : size(whole), pieces(ceil_div(whole, std::max<Index>(longest, 1))) {}
    Range operator[](Index i) const { return piece_of(size, pieces, i); }
  };

  Cut images_, rows_, columns_;
};

}  // namespace gestalt::kernels::cpu
