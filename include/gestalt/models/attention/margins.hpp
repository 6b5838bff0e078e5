#pragma once

#include <gestalt/gestalt.hpp>

namespace gestalt::attention {

/// The part of N x C x H x W pictures that starts at `corner`. Beyond their edges it is black.
inline Tensor window_of(Tensor pictures, Size2 corner, Size2 size) {
  for (const auto& [axis, first, length] : {std::array<Index, 3>{2, corner.h, size.h}, {3, corner.w, size.w}}) {
    const Index whole = pictures.size(axis);
    if (first == 0 && length == whole) continue;
    const auto black = [&, along = axis](Index count) {
      Shape shape = pictures.shape();
      shape[along] = count;
      return zeros(shape, pictures.dtype());
    };
    const Tensor inside =
        slice(pictures, axis, std::clamp<Index>(first, 0, whole), std::clamp<Index>(first + length, 0, whole));
    const Index before = std::clamp<Index>(-first, 0, length), after = length - before - inside.size(axis);
    pictures = before + after == 0 ? inside : concatenate({black(before), inside, black(after)}, axis);
  }
  return pictures;
}

/// Centres pictures on a black canvas of another size, and back. A smaller canvas crops them.
class Margins {
 public:
  Margins(Size2 picture, Size2 canvas)
      : picture_(picture), canvas_(canvas), corner_((canvas.h - picture.h) / 2, (canvas.w - picture.w) / 2) {}

  Tensor add(const Tensor& pictures) const { return window_of(pictures, {-corner_.h, -corner_.w}, canvas_); }
  Tensor remove(const Tensor& canvases) const { return window_of(canvases, corner_, picture_); }

 private:
  Size2 picture_, canvas_, corner_;
};

}  // namespace gestalt::attention
