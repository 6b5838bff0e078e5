#pragma once

// The steps of one inference: as a strip, as an animation, and as a table on a page.

#include "showing.hpp"

#include <gestalt/io/animation.hpp>
#include <gestalt/models/illusion/inference.hpp>
#include <gestalt/models/illusion/regions.hpp>

#include <algorithm>
#include <string>
#include <vector>

namespace gestalt::command {

class Film {
 public:
  /// Large pictures get fewer frames, and so do states that are slow to turn into pictures.
  Film(illusion::Pathway pathway, const Tensor& stimulus)
      : pathway_(std::move(pathway)),
        stimulus_(stimulus),
        wanted_(pathway_.below ? 2 * stills : std::clamp<Index>((Index{1} << 22) / stimulus.elements(), stills, 40)) {}

  /// Keeps the first step, the latest, and evenly spaced ones between. Nobody knows yet which will be the last.
  void see(Index step, const Tensor& state, const Tensor& feedback) {
    if (step > wanted_ * stride_) stride_ *= 2;
    std::erase_if(frames_, [&](const Frame& frame) { return frame.step > 1 && frame.step % stride_ != 0; });
    frames_.push_back({step, state, feedback});
  }

  /// The stimulus and a few steps in a row, each above its feedback.
  Tensor strip() const {
    std::vector<Tensor> pictures{stimulus_}, feedback{ones_like(stimulus_)};
    for (const Frame& still : develop(stills)) pictures.push_back(still.state), feedback.push_back(still.feedback);
    return contact_sheet({pictures, feedback});
  }

  void show(Page& page) const {
    if (frames_.empty()) return;
    page.add(tag("h2", "Step by step"));
    page.add(tag("p",
                 "The feedback is the error that backprop brings down to the pixels. Grey is none, and each picture is "
                 "scaled to its own strongest value."));
    std::vector<std::string> headings{"Step"};
    std::vector<Html> pictures{escaped("Percept")}, feedback{escaped("Feedback")};
    for (const auto& [step, picture, error] : develop(stills)) {
      headings.push_back(text(step));
      pictures.push_back(page.picture(text("step-", step), picture, text("Step ", step), 128));
      feedback.push_back(page.picture(text("feedback-", step), error, text("Feedback at step ", step), 128));
    }
    page.add(table(headings, {pictures, feedback}));
    if (std::max(stimulus_.size(1), stimulus_.size(2)) > max_animation_side) return;
    std::vector<Tensor> all{stimulus_};
    for (const Frame& frame : develop(wanted_)) all.push_back(frame.state);
    save_animation(page.folder() / "animation.webp", all);
    page.add(tag("details",
                 tag("summary", "Play the animation") + image("animation.webp", "The percept, step by step", 384)));
  }

 private:
  static constexpr Index stills = 5;  // besides the first step

  struct Frame {
    Index step;
    Tensor state, feedback;
  };

  /// The first frame and up to so many others, as pictures.
  std::vector<Frame> develop(Index count) const {
    std::vector<Frame> chosen;
    const Index kept = std::ssize(frames_);
    for (Index i = 0; i < kept; ++i) {
      if (i > 0 && (i + 1) * count / kept == i * count / kept) continue;
      const Tensor picture = pathway_.pictures_of(frames_[i].state, stack({stimulus_}));
      const Tensor feedback = entry_of(pathway_.at_pixels(frames_[i].feedback, picture), 0);
      chosen.push_back({frames_[i].step, entry_of(picture, 0), about_grey(feedback)});
    }
    return chosen;
  }

  illusion::Pathway pathway_;
  Tensor stimulus_;
  Index wanted_, stride_ = 1;
  std::vector<Frame> frames_;
};

}  // namespace gestalt::command
