#include "attention.hpp"
#include "command.hpp"
#include "pictures.hpp"

#include <chrono>
#include <format>
#include <memory>

namespace gestalt::command {
namespace {

/// Which axes of an array are N, C, H and W; -1 where it has none.
Shape picture_axes(const Shape& shape) {
  const auto is_channels = [&](Index axis) { return shape[axis] == 1 || shape[axis] == 3; };
  require(shape.rank() != 2 || shape[1] != attention::glyph_pixels,
          "has rows of 784 values, which may be flattened digits; reshape it to N x 1 x H x W");
  if (shape.rank() == 2) return {-1, -1, 0, 1};
  require(shape.rank() != 3 || shape[0] != 3, "has shape ", shape,
          ", which may be three pictures or one in colour; reshape it to N x C x H x W");
  if (shape.rank() == 3) return is_channels(2) || shape[2] == 4 ? Shape{-1, 2, 0, 1} : Shape{0, -1, 1, 2};
  require(shape.rank() == 4 && (is_channels(1) || is_channels(3)),
          "needs shape N x 1 x H x W, N x H x W or H x W, got ", shape);
  return is_channels(1) ? Shape{0, 1, 2, 3} : Shape{0, 3, 1, 2};
}

/// N x C x H x W, in 0 to 1.
Tensor load_handwriting(const std::string& path, const attention::AttendOptions& options) {
  if (!PictureArray::is_at(path)) return stack({load_picture(path)});
  const PictureArray array(path);
  Shape shape, order;
  detail::naming_file(path, [&] {
    for (const Index axis : picture_axes(array.shape())) {
      shape.push_back(axis < 0 ? 1 : array.shape()[axis]);
      if (axis >= 0) order.push_back(axis);
    }
    attention::require_room(shape, options);
  });
  return shape[1] == 4 ? stack(array.pictures(0, 1)) : reshape(permute(array.levels(), order), shape);
}

struct AttendCommand {
  Common common;
  std::string input, model_name = "wide", ink = "found";
  attention::AttendOptions options;

  void run() {
    if (ink != "found") options.ink = ink == "dark" ? attention::Polarity::Dark : attention::Polarity::Light;
    set_thread_count(common.threads);  // loading uses them too
    const attention::Model model = load_attention(model_name);
    const Tensor pictures = load_handwriting(input, options);
    common.start();
    const auto start = std::chrono::steady_clock::now();
    const attention::Attended attended =
        detail::naming_file(input, [&] { return attention::attend(model, pictures, options); });
    const std::chrono::duration<double, std::milli> spent = std::chrono::steady_clock::now() - start;

    std::map<std::string, Tensor> arrays{{"selected.npy", attended.selected}, {"digits.npy", attended.digits}};
    if (attended.support.defined()) arrays["support.npy"] = attended.support;
    const Json array_names = common.replace_arrays(arrays);
    Page page(common.out, "Attending to " + input);
    page.add(tag("p", selection_legend) + selection_table(page, "selected", pictures, attended, options));
    const auto or_null = [](const auto& value) { return value ? Json(*value) : Json(); };
    const auto [least_scale, most_scale] = std::ranges::minmax(attended.scales);
    common.finish("attend",
                  {{"input", input},
                   {"model", model_name},
                   {"goal", or_null(options.goal)},
                   {"count", options.count},
                   {"ink", ink},
                   {"blank", std::ranges::count(attended.scales, 0.0)},
                   {"digit_height", or_null(options.digit_height)},
                   {"shape", static_cast<const std::vector<Index>&>(attended.selected.shape())},
                   {"scale", {{"least", least_scale}, {"most", most_scale}}},
                   {"attending_ms", spent.count()},
                   {"arrays", array_names}},
                  summary_of(attended) + std::format("Wrote {}\n", page.save().string()));
  }

  static std::string summary_of(const attention::Attended& attended) {
    const Index count = attended.digits.size(0), listed = std::min<Index>(count, 10);
    std::string summary;
    for (Index picture = 0; picture < listed; ++picture) {
      if (attended.scales[picture] == 0) {
        summary += text("Picture ", picture,
                        " holds no writing. Transparency counts as white, so white strokes need a dark ground\n");
        continue;
      }
      summary += count > 1 ? text("Picture ", picture, ":") : "Best digits:";
      for (const Index digit : entry_of(attended.digits, picture).to_vector<std::int64_t>()) {
        summary += text("  ", digit);
        if (attended.support.defined())
          summary += std::format(" ({:.0f}%)", 100 * attended.support.at({picture, digit}));
      }
      const double scale = attended.scales[picture];
      summary += scale == 1
                     ? "\n"
                     : std::format(", taking digits to be {:.0f} pixels high\n", attention::digit_height / scale);
    }
    return listed < count ? summary + text(count - listed, " more are in digits.npy\n") : summary;
  }
};

}  // namespace

void add_attend(CLI::App& app) {
  CLI::App& command = *app.add_subcommand("attend", "Pick single digits out of overlapping handwriting");
  command.footer("Example: gestalt attend scan.jpg --goal 7");
  const auto job = std::make_shared<AttendCommand>();
  command.add_option("input", job->input, "A drawing or scan, or an npy array of N x 1 x H x W in 0 to 1")->required();
  command.add_option("--goal", job->options.goal, "The digit to select")
      ->check(CLI::Range(0, 9))
      ->default_str("all ten");
  command.add_option("--model", job->model_name, "paper, wide, or a file from `gestalt train attention`");
  command.add_option("--count", job->options.count, "Digits to name in each picture")->check(CLI::Range(1, 10));
  command.add_option("--digit-height", job->options.digit_height, "How many pixels high the digits are")
      ->check(CLI::Range(5.0, 65535.0))
      ->default_str("measured");
  command.add_option("--ink", job->ink, "Whether the ink is darker or lighter than the paper")
      ->check(CLI::IsMember({"found", "dark", "light"}));
  job->common.add_to(command, "out/attend");
  command.callback([job] { job->run(); });
}

}  // namespace gestalt::command
