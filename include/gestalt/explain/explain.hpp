#pragma once

// One call that explains any network. It needs gestalt::pages.

#include <gestalt/explain/by_hand.hpp>

namespace gestalt {

struct ExplainOptions {
  /// The slider's steps. In each, the feedback changes the input so as to lower the loss.
  Index steps = 10;
  /// The length of a step, as a share of the input's.
  double step = 0.03;
};

/// Writes a page with the network's two pathways, for the first example of `input`. `loss` takes the network's output.
/// The network is in evaluation mode meanwhile, and is left as it was.
inline void explain(const std::filesystem::path& path, const nn::Module& network, const Tensor& input,
                    const std::function<Tensor(const Tensor& output)>& loss, const ExplainOptions& options = {}) {
  require(input.rank() > 1 && input.elements() > 0, "explain: needs a batch of at least one example, got shape ",
          input.shape(), "; stack({example}) makes one");
  require(0 <= options.steps && options.steps <= 100, "explain: needs 0 to 100 steps, got ", options.steps);
  explanation::Explorer page;
  explanation::add_network_by_hand(page);
  page.add(pages::tag("h2", "Your network"));
  page.add(pages::tag(
      "p",
      "Along the slider, the weights stay as they are, and the feedback changes the input so as to lower the loss."));
  page.add(explanation::how_to_read_maps());
  explanation::View& view = page.add_view("Loss");

  const nn::Frozen frozen(network);
  const auto loss_of = [&](const Tensor& x) { return loss(network(x)); };
  const Tensor start = input.detach().to(network.device());
  const double length = options.step * norm(start).item();
  const bool are_pictures = start.rank() == 4 && min(start).item() >= 0 && max(start).item() <= 1;
  Tensor x = start;
  for (Index step = 0; step <= options.steps; ++step) {
    const explanation::Trace pass = explanation::trace(network, x, loss_of);
    view.add({}, step, pass);
    // Only in a chain does a cut anywhere leave the input without feedback.
    if (typeid(network) == typeid(nn::Sequential) && step == 0) view.add({.cut = true}, step, pass);
    const Tensor& feedback = pass.stations[0].error;
    x = x - length * feedback / (norm(feedback) + 1e-30);
    if (are_pictures) x = clamp(x, 0, 1);
  }
  page.save(path);
}

}  // namespace gestalt
