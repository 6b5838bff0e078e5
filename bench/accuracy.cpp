// Saves a workload's weights, input, output and gradients, for bench/torch_accuracy.py to judge.

#include "suites.hpp"

#include <gestalt/bench/workloads.hpp>
#include <gestalt/io/safetensors.hpp>

namespace gestalt::bench {

void save_results(const std::string& workload, const std::string& file) {
  const Step step = prepare(workload);
  step.network.visit([](const std::string&, const nn::Module& layer) {
    if (dynamic_cast<const nn::Dropout*>(&layer) != nullptr) layer.eval();  // PyTorch would draw other masks
  });
  StateDict all;
  for (const auto& [name, tensor] : clone(step.network.state_dict())) all["state." + name] = tensor;
  all["input"] = step.input;
  all["output"] = step.network(step.input);
  all["error"] = randn(all["output"].shape());
  backward(all["output"], {.error = all["error"]});
  if (step.input.tracks_grad()) all["grad.input"] = step.input.grad();
  for (const auto& [name, tensor] : step.network.state_dict()) {
    if (tensor.tracks_grad()) all["grad." + name] = tensor.grad();
  }
  save_safetensors(file, {all, {}});
}

}  // namespace gestalt::bench
