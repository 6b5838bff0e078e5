#pragma once

// Attention on drawings and scans: any size, either polarity.

#include <gestalt/models/attention/frame.hpp>
#include <gestalt/models/attention/model.hpp>

namespace gestalt::attention {

inline constexpr Index max_selected_values = Index{1} << 30;

struct AttendOptions {
  /// Keeps only this goal's selection.
  std::optional<Index> goal{};
  /// How many digits to name in each picture.
  Index count = 2;
  /// In pixels. By default it is that of the tallest connected figure.
  std::optional<double> digit_height{};
  Polarity ink = Polarity::Found;
};

struct Attended {
  Tensor selected;             // N x goals x H x W: ink from 0 to 1, where it lies in the picture
  Tensor digits;               // N x count, int64
  Tensor support;              // N x 10 probabilities; undefined for the paper's network
  std::vector<double> scales;  // at which the model saw each picture; 0 for a blank one, whose digits mean nothing
};

/// Call before reading large pictures.
inline void require_room(const Shape& pictures, const AttendOptions& options) {
  require(pictures.rank() == 4 && pictures.elements() > 0, "attend: needs pictures of shape N x C x H x W, got ",
          pictures);
  require(!options.goal || (0 <= *options.goal && *options.goal < goal_count), "attend: needs a goal from 0 to 9");
  require(!options.digit_height || (*options.digit_height >= 5 && *options.digit_height <= max_picture_side),
          "attend: needs a digit height from 5 to ", max_picture_side, " pixels");
  const Index values = pictures.elements() / pictures[1] * (options.goal ? 1 : goal_count);
  require(values <= max_selected_values, "attend: the selections would hold ", values,
          " numbers, past the limit of 2^30; give one goal, or fewer or smaller pictures");
}

namespace detail {

/// Fills in the results of the pictures from `first` on, whose frames must all give canvases of one size.
inline void attend_to_frames(const Model& model, std::span<const Frame> frames, const AttendOptions& options,
                             Index first, Attended& all) {
  std::vector<Tensor> each;
  for (const Frame& frame : frames) each.push_back(frame.canvas());
  const Tensor canvases = concatenate(each);
  Selections found = model.attend(canvases);
  found = {found.selected.on(Device::Cpu), found.support.on(Device::Cpu)};
  put_rows(all.digits, first, name_digits(canvases, found, options.count));
  if (all.support.defined()) put_rows(all.support, first, sigmoid(found.support));
  const Tensor kept = options.goal ? slice(found.selected, 1, *options.goal, *options.goal + 1) : found.selected;
  if (std::ranges::all_of(frames, [](const Frame& frame) { return frame.is_whole() && !frame.is_blank(); }))
    return put_rows(all.selected, first, kept);
  const Index goals = kept.size(1);
  const Tensor planes =
      all.selected.viewed_as({all.selected.size(0) * goals, 1, all.selected.size(2), all.selected.size(3)});
  for (Index i = 0; i < std::ssize(frames); ++i) {
    frames[i].restore(slice(kept, 0, i, i + 1),
                      [&](Index goal, const Tensor& plane) { put_rows(planes, (first + i) * goals + goal, plane); });
  }
}

}  // namespace detail

/// `pictures` are N x C x H x W, in 0 to 1.
inline Attended attend(const Model& model, const Tensor& pictures, const AttendOptions& options = {}) {
  require_room(pictures.shape(), options);
  const Index count = pictures.size(0);
  const bool wide = std::holds_alternative<WideNetwork>(model.network);
  Attended all{Tensor({count, options.goal ? 1 : goal_count, pictures.size(2), pictures.size(3)}),
               Tensor({count, std::clamp<Index>(options.count, 1, goal_count)}, int64),
               wide ? Tensor({count, goal_count}) : Tensor(), std::vector<double>(count)};
  parallel_ranges(count, pictures_per_piece(pictures, model.module().device()), [&](Index first, Index end) {
    const NoGrad no_grad;
    std::vector<Frame> frames;
    for (Index i = first; i < end; ++i) {
      frames.emplace_back(ink_of(entry_of(pictures.on(Device::Cpu), i), options.ink), wide ? wide_reach : paper_reach,
                          options.digit_height);
      all.scales[i] = frames.back().is_blank() ? 0 : frames.back().scale();
    }
    const bool alike =
        std::ranges::all_of(frames, [&](const Frame& frame) { return frame.canvas_size() == frames[0].canvas_size(); });
    const Index together = alike ? end - first : 1;
    for (Index i = 0; i < end - first; i += together)
      detail::attend_to_frames(model, std::span(frames).subspan(i, together), options, first + i, all);
  });
  return all;
}

}  // namespace gestalt::attention
