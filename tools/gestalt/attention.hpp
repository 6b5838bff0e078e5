#pragma once

// How the commands find attention models, and show what they select.

#include "networks.hpp"
#include "showing.hpp"

#include <gestalt/models/attention/attend.hpp>

#include <format>

namespace gestalt::command {

/// A shipped model by its name, or any file.
inline attention::Model load_attention(const std::string& name) {
  const bool shipped = name == "paper" || name == "wide";
  require(shipped || std::filesystem::exists(name), name,
          ": no such model; give paper, wide, or a model.safetensors from `gestalt train attention`");
  attention::Model model = attention::load_model(shipped ? weights_folder / "attention" / (name + ".safetensors")
                                                         : std::filesystem::path(name));
  model.module().to(chosen_device);
  return model;
}

inline Tensor in_white(const Tensor& ink) { return broadcast_to(ink, {3, ink.size(1), ink.size(2)}); }

/// As in the paper: the selection in green, over the picture in grey. The green is far brighter, for the colour-blind.
inline Tensor in_green(const Tensor& selected, const Tensor& ink) {
  return selected * tensor({3, 1, 1}, {0.3, 1, 0.45}) + (1 - selected) * 0.33 * ink;
}

/// The 1 x H x W ink, and then each of its G x H x W selections. Large ones are shrunk.
inline std::vector<Tensor> selection_row(const Tensor& ink, const Tensor& selected) {
  constexpr Index longest = 192;
  const Index given = std::max({ink.size(1), ink.size(2), longest});
  const Size2 size{ceil_div(ink.size(1) * longest, given), ceil_div(ink.size(2) * longest, given)};
  const Tensor small_ink = fit_picture(ink, size), small_selected = fit_picture(selected, size);
  const Tensor gain = 1 / maximum(max(small_ink), full({}, 0.1));  // thin strokes fade as they shrink
  std::vector<Tensor> row{in_white(gain * small_ink)};
  for (Index goal = 0; goal < selected.size(0); ++goal)
    row.push_back(in_green(minimum(gain * slice(small_selected, 0, goal, goal + 1), full({}, 1)), gain * small_ink));
  return row;
}

inline std::string digits_named(const attention::Attended& attended, Index picture) {
  const Index count = attended.digits.size(1);
  return joined(attended.digits.values<std::int64_t>().subspan(picture * count, count));
}

/// A row for each of the first pictures, and a column for each goal. Also saves the whole as NAME.png.
inline Html selection_table(const Page& page, const std::string& name, const Tensor& pictures,
                            const attention::Attended& attended, const attention::AttendOptions& options = {}) {
  constexpr Index most_rows = 6;
  const Index goals = attended.selected.size(1), first_goal = options.goal.value_or(0);
  const int width = goals == 1 ? 256 : 64;
  std::vector<std::string> headings{"Named", "Picture"};
  for (Index i = 0; i < goals; ++i) headings.push_back(text("Goal ", first_goal + i));
  std::vector<std::vector<Tensor>> sheet;
  std::vector<std::vector<Html>> rows;
  for (Index picture = 0; picture < std::min(pictures.size(0), most_rows); ++picture) {
    sheet.push_back(selection_row(attention::ink_of(entry_of(pictures, picture), options.ink),
                                  entry_of(attended.selected, picture)));
    rows.push_back({escaped(digits_named(attended, picture)), inline_image(sheet.back()[0], "The picture", width)});
    for (Index i = 0; i < goals; ++i) {
      Html& cell = rows.back().emplace_back(inline_image(sheet.back()[i + 1], text("Goal ", first_goal + i), width));
      if (attended.support.defined())
        cell += escaped(std::format("{:.0f}%", 100 * attended.support.at({picture, first_goal + i})));
    }
  }
  save_png(page.folder() / (name + ".png"), contact_sheet(sheet));
  return table(headings, rows);
}

inline constexpr const char* selection_legend =
    "Green is the ink that each goal selects. The wide model also says how well each goal is supported.";

}  // namespace gestalt::command
