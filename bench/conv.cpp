// Every pass of a convolution, by every method, checked against the reference and then timed.

#include "rung.hpp"
#include "suites.hpp"

#include <gestalt/gestalt.hpp>
#include <gestalt/kernels/cpu/conv.hpp>
#include <gestalt/kernels/reference/conv.hpp>

#include <cmath>

namespace gestalt::bench {
namespace {

namespace cpu = kernels::cpu;
using kernels::Pass;

double real(Index number) { return static_cast<double>(number); }

/// Leaves out lanes that are only padding, and Winograd's transforms.
double executed_flops(const ConvTrial& trial, Method method) {
  const kernels::Conv& conv = trial.conv;
  const double channel_pairs = 2 * real(conv.group_in() * conv.out_channels);
  if (method == Method::Winograd) return channel_pairs * real(cpu::winograd::Phases{conv}.products(trial.pass));
  const double direct = channel_pairs * real(conv.batch * conv.y.terms() * conv.x.terms());
  return method == Method::Sparse ? direct * mean(abs(sign(trial.first))).item() : direct;
}

void time_method(benchmark::State& state, const ConvTrial& trial, Method method) {
  const float *first = trial.first.raw<float>(), *second = trial.second.raw<float>();
  auto* const result = trial.result.raw<float>();
  std::function<void()> step = [&] { cpu::weight_grad(trial.conv, method, first, second, result); };
  if (trial.pass != Pass::WeightGrad) {
    step = [&, weights = std::make_shared<cpu::PackedWeights>(cpu::pack(trial.conv, trial.pass, method, second))] {
      cpu::convolve(trial.conv, trial.pass, method, first, *weights, result);
    };
  }
  step();
  trial.check(method == Method::BFloat16 ? 1e-2 : 1e-4);
  measure(state, trial.work(executed_flops(trial, method)), step);
}

void add_ladder(const Spec& spec, Pass pass, const std::string& name, double zeros) {
  for (const ConvKernel& kernel : Rung::all()) {
    const ConvKernel::Function* const function = kernel.function_for(spec.conv(), pass);
    if (kernel.device != Device::Cpu || function == nullptr) continue;
    add(name + "/" + kernel.name, [=](benchmark::State& state) {
      const ConvTrial trial(spec, pass, zeros);
      const auto step = [&] {
        (*function)(trial.conv, trial.first.raw<float>(), trial.second.raw<float>(), trial.result.raw<float>());
      };
      step();
      trial.check();
      measure(state, trial.work(), step);
    });
  }
  for (const Method method : all_methods) {
    if (!cpu::applies(method, spec.conv(), pass)) continue;
    add(text(name, '/', method), [=](benchmark::State& state) {
      const ConvTrial trial(spec, pass, zeros);
      if (method == cpu::choose_method(trial.conv, pass, trial.first.raw<float>())) state.SetLabel("chosen");
      time_method(state, trial, method);
    });
  }
}

}  // namespace

ConvTrial::ConvTrial(const Spec& spec, Pass which, double zeros) : conv(spec.conv()), pass(which) {
  Random random;
  const auto draw = [&](const Shape& shape, double cleared) {
    return dropout(rand(shape, float32, random) - 0.5, cleared, random);
  };
  const Shape x{conv.in_pixels(), conv.in_channels}, y{conv.out_pixels(), conv.out_channels}, w{conv.weights()};
  first = draw(pass == Pass::InputGrad ? y : x, zeros);
  second = pass == Pass::WeightGrad ? draw(y, zeros) : draw(w, 0);
  result = full(pass == Pass::Forward ? y : (pass == Pass::InputGrad ? x : w), NAN);
}

Work ConvTrial::work(double executed) const {
  return {2 * real(conv.out_pixels() * conv.weights()), executed,
          real((first.elements() + second.elements() + result.elements()) * Index{sizeof(float)})};
}

void ConvTrial::check(double tolerance) const {
  namespace reference = kernels::reference;
  // Google Benchmark calls a benchmark several times, and the reference is slow.
  static std::pair<Tensor, Tensor> last;  // a fingerprint, and the answer
  const Tensor fingerprint =
      tensor({8},
             {real(static_cast<Index>(pass)), real(conv.y.padding), real(conv.y.stride), real(conv.y.dilation),
              real(conv.y.in), real(result.elements()), sum(first).item(), sum(second).item()},
             float64);
  if (!last.first.defined() || last.first.to_vector<double>() != fingerprint.to_vector<double>()) {
    const Tensor a = first.to(float64), b = second.to(float64), expected(result.shape(), float64);
    if (pass == Pass::Forward) reference::conv_forward(conv, a.raw<double>(), b.raw<double>(), expected.raw<double>());
    if (pass == Pass::InputGrad)
      reference::conv_input_grad(conv, a.raw<double>(), b.raw<double>(), expected.raw<double>());
    if (pass == Pass::WeightGrad)
      reference::conv_weight_grad(conv, a.raw<double>(), b.raw<double>(), expected.raw<double>());
    last = {fingerprint, expected};
  }
  const double gap = norm(result.to(float64) - last.second).item(), size = norm(last.second).item();
  require(gap <= tolerance * size, "wrong result: off by ", gap / size, " of the reference's length");
}

void add_conv_suite(const ConvSuite& suite) {
  for (const Spec& spec : suite.shapes) {
    spec.conv();  // checks the shape now
    for (const auto& [pass, pass_name] : passes) {
      const std::string name = text("conv/", spec.word, '/', pass_name);
      if (bench_device == Device::Cuda) {
        add_card_conv(suite, spec, pass, name);
        continue;
      }
      if (suite.ladder) {
        add_ladder(spec, pass, name, suite.zeros);
      } else {
        add(name, [spec, which = pass, zeros = suite.zeros](benchmark::State& state) {
          const ConvTrial trial(spec, which, zeros);
          const Method method = cpu::choose_method(trial.conv, which, trial.first.raw<float>());
          state.SetLabel(std::string(name_of(method)));
          time_method(state, trial, method);
        });
      }
      add_onednn(spec, pass, name + "/onednn", suite.zeros);
    }
  }
}

}  // namespace gestalt::bench
