#include "command.hpp"
#include "networks.hpp"
#include "pictures.hpp"
#include "progress.hpp"

#include <gestalt/io/mapped_file.hpp>

#include <algorithm>
#include <format>
#include <memory>
#include <numeric>
#include <optional>

namespace gestalt::command {
namespace {

/// The pictures of one file, a batch at a time.
class Pictures {
 public:
  /// An array keeps its size; a picture is fitted to a square of this side.
  Pictures(const std::string& path, Index side) {
    if (PictureArray::is_at(path)) {
      array_.emplace(path);
    } else {
      single_ = fit_picture(load_picture(path), side);
    }
    const Tensor first = batch(0, 1);
    size_ = {first.size(2), first.size(3)};
    require(pixels() <= 4096 * 4096, path, ": has pictures of ", size(),
            ", past the limit of 4096x4096 pixels in all; make them smaller");
  }

  bool is_array() const { return array_.has_value(); }
  Index count() const { return array_ ? array_->count() : 1; }
  Size2 size() const { return size_; }
  Index pixels() const { return size_.h * size_.w; }

  /// [end - first, 3, H, W], in 0 to 1.
  Tensor batch(Index first, Index end) const {
    return stack(array_ ? array_->pictures(first, end) : std::vector{single_});
  }

 private:
  std::optional<PictureArray> array_;
  Tensor single_;
  Size2 size_ = 0;
};

struct Classify {
  Common common;
  std::string input, network = "objects", labels;
  std::optional<Index> size;
  Index top = 5;

  void run() const {
    set_thread_count(common.threads);  // loading uses them too
    const resnet::Classifier classifier = load_network(network);
    const std::vector<std::string> names = labels.empty() ? class_names(classifier) : resnet::load_labels(labels);
    require(names.size() == classifier.classes.size(), labels, ": has ", names.size(), " lines, and the network has ",
            classifier.classes.size(), " classes; give one name a line");
    const Index side = size.value_or(classifier.picture_size);
    const Pictures pictures(input, side);
    require(!size || !pictures.is_array(),
            "--size applies only to a picture, and an array keeps its own; leave it out");
    common.start();

    const Tensor logits = logits_of(classifier, pictures);
    save_npy(common.out / "logits.npy", logits);
    const Json predictions = best_classes(logits, names);
    common.finish("classify",
                  {{"input", input},
                   {"network", network},
                   {"labels", labels.empty() ? Json() : Json(labels)},
                   {"top", top},
                   {"size", pictures.is_array() ? Json() : Json(side)},
                   {"shape", {pictures.count(), 3, pictures.size().h, pictures.size().w}},
                   {"mean", classifier.mean},
                   {"deviation", classifier.deviation},
                   {"predictions", predictions}},
                  summary_of(predictions));
  }

  Tensor logits_of(const resnet::Classifier& classifier, const Pictures& pictures) const {
    const Index batch_size = std::clamp<Index>(8 * 224 * 224 / pictures.pixels(), 1, 128);  // bounds the activations
    ProgressBar bar("classifying");
    std::vector<Tensor> parts;
    for (Index first = 0; first < pictures.count(); first += batch_size) {
      bar.update(first, pictures.count());
      parts.push_back(
          classifier(pictures.batch(first, std::min(first + batch_size, pictures.count()))).to(Device::Cpu));
      require(std::ranges::all_of(parts.back().values(), [](float logit) { return std::isfinite(logit); }), network,
              ": gives logits that are NaN or infinite; its weights are damaged, or its training diverged");
    }
    return concatenate(parts);
  }

  /// For each picture, its `top` classes, the likeliest first.
  Json best_classes(const Tensor& logits, const std::vector<std::string>& names) const {
    const Tensor probabilities = softmax(logits, 1);
    const Index classes = logits.size(1), shown = std::min(top, classes);
    Json predictions = Json::array();
    for (Index picture = 0; picture < logits.size(0); ++picture) {
      const std::span<const float> row = logits.values().subspan(picture * classes, classes);
      std::vector<Index> order = counting(classes);
      std::partial_sort(order.begin(), order.begin() + shown, order.end(),
                        [&](Index a, Index b) { return std::pair(-row[a], a) < std::pair(-row[b], b); });
      Json& best = predictions.emplace_back();
      for (const Index i : std::span(order).first(shown)) {
        best.push_back({{"class", i}, {"name", names[i]}, {"probability", probabilities.at({picture, i})}});
      }
    }
    return predictions;
  }

  std::string summary_of(const Json& predictions) const {
    const std::size_t listed = std::min<std::size_t>(predictions.size(), 10);
    std::string summary;
    for (std::size_t picture = 0; picture < listed; ++picture) {
      if (predictions.size() > 1) summary += std::format("Picture {}\n", picture);
      for (const Json& best : predictions[picture]) {
        summary += std::format("{:6.1f}%  {} ({})\n", 100 * best["probability"].get<double>(),
                               best["name"].get<std::string>(), best["class"].get<Index>());
      }
    }
    if (listed < predictions.size())
      summary += std::format("{} more are in result.json\n", predictions.size() - listed);
    return summary + std::format("Wrote {}\n", (common.out / "logits.npy").string());
  }
};

}  // namespace

void add_classify(CLI::App& app) {
  CLI::App& command = *app.add_subcommand("classify", "Name what a network sees in a picture");
  command.footer("Example: gestalt classify cat.jpg --network resnet50.pth --top 3");
  const auto job = std::make_shared<Classify>();
  command.add_option("input", job->input, "A picture, or an npy array of N x 3 x H x W in 0 to 1")->required();
  command.add_option("--network", job->network, "A shipped network, or a safetensors or torch.save file");
  command.add_option("--top", job->top, "Classes to show for each picture")->check(CLI::Range(1, 1 << 20));
  command.add_option("--labels", job->labels, "Text file with one class name a line");
  command.add_option("--size", job->size, "Side of the square that a picture is fitted to")
      ->check(CLI::Range(16, 4096))
      ->default_str("the network's");
  job->common.add_to(command, "out/classify");
  command.callback([job] { job->run(); });
}

}  // namespace gestalt::command
