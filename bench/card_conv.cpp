// Every pass of a convolution on the card, by every plan, checked against the reference and then timed.

#include "rung.hpp"
#include "suites.hpp"

#include <gestalt/gestalt.hpp>

namespace gestalt::bench {
namespace {

/// Takes the arrays as a ConvKernel does.
using CardPass = std::function<void(const float* first, const float* second, float* result)>;

void time_on_card(benchmark::State& state, const ConvTrial& trial, Layout weight_layout, const CardPass& run) {
  const kernels::Conv& conv = trial.conv;
  const auto as_weights = [&](const Tensor& w) {
    return w.viewed_as({conv.out_channels, conv.group_in(), conv.y.kernel, conv.x.kernel}).in(weight_layout);
  };
  const bool to_weights = trial.pass == kernels::Pass::WeightGrad;
  const Tensor first = trial.first.to(Device::Cuda);
  const Tensor second = (to_weights ? trial.second : as_weights(trial.second)).to(Device::Cuda);
  const Tensor result = (to_weights ? as_weights(trial.result) : trial.result).to(Device::Cuda);
  const auto step = [&] { run(first.address<float>(), second.address<float>(), result.address<float>()); };
  step();
  trial.result.assign(result.viewed_as(trial.result.shape()));
  trial.check();
  measure(state, trial.work(trial.work().nominal_flops), step);
}

}  // namespace

void add_card_conv(const ConvSuite& suite, const Spec& spec, kernels::Pass pass, const std::string& name) {
  kernels::Backend& backend = kernels::backend();
  const kernels::Conv conv = spec.conv();
  for (const ConvKernel& kernel : Rung::all()) {
    const ConvKernel::Function* const function = kernel.function_for(conv, pass);
    if (!suite.ladder || kernel.device != Device::Cuda || function == nullptr) continue;
    add(name + "/" + kernel.name, [=, &backend](benchmark::State& state) {
      time_on_card(state, {spec, pass, suite.zeros}, Layout::RowMajor,
                   [&](const float* first, const float* second, float* result) {
                     backend.run_users(*function, conv, first, second, result);
                   });
    });
  }
  const std::vector<kernels::CardPlan> plans = backend.plans(conv, pass);
  for (const kernels::CardPlan& plan : std::span(plans).first(suite.ladder ? plans.size() : 1)) {
    add(name + "/" + backend.describe(plan, pass), [=, &backend](benchmark::State& state) {
      if (suite.ladder && plan == plans[0]) state.SetLabel("chosen");
      time_on_card(state, {spec, pass, suite.zeros}, Layout::ChannelsLast,
                   [&](const float* first, const float* second, float* result) {
                     backend.force_plan(plan);
                     pass == kernels::Pass::WeightGrad
                         ? backend.for_float32().weight_grad(conv, first, second, result)
                         : backend.for_float32().convolve(conv, pass, first, second, result, {});
                     backend.force_plan({});
                   });
    });
  }
}

}  // namespace gestalt::bench
