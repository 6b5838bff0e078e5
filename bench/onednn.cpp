// oneDNN, called directly. It chooses its own layouts, and converting to and from them is not timed.

#include "suites.hpp"

#ifdef GESTALT_ONEDNN
#include <oneapi/dnnl/dnnl.hpp>

#include <unordered_map>

namespace gestalt::bench {
namespace {

using Dims = dnnl::memory::dims;
using Tag = dnnl::memory::format_tag;

const dnnl::engine& cpu_engine() {
  static const dnnl::engine engine(dnnl::engine::kind::cpu, 0);
  return engine;
}

/// Version 3 dropped the step in the middle.
template <class Primitive, class... Hint>
auto describer(const Hint&... forward) {
  return [=](const auto&... settings) {
#if DNNL_VERSION_MAJOR >= 3
    return typename Primitive::primitive_desc(cpu_engine(), settings..., forward...);
#else
    return typename Primitive::primitive_desc(typename Primitive::desc(settings...), cpu_engine(), forward...);
#endif
  };
}

struct Operand {
  int role;
  Dims dims;
  Tag ours;

  dnnl::memory::desc laid_out(Tag tag = Tag::any) const { return {dims, dnnl::memory::data_type::f32, tag}; }
  Operand as(int other_role) const { return {other_role, dims, ours}; }
};

/// The operands are the trial's first, second and result.
void time_primitive(benchmark::State& state, const ConvTrial& trial, const dnnl::primitive_desc& description,
                    const std::array<Operand, 3>& operands) {
  dnnl::stream stream(cpu_engine());
  std::unordered_map<int, dnnl::memory> theirs;
  std::vector<dnnl::memory> ours;
  for (const Tensor& tensor : {trial.first, trial.second, trial.result}) {
    const Operand& operand = operands[ours.size()];
    ours.emplace_back(operand.laid_out(operand.ours), cpu_engine(), tensor.raw<float>());
    dnnl::memory& own =
        theirs[operand.role] = {description.query_md(dnnl::query::exec_arg_md, operand.role), cpu_engine()};
    dnnl::reorder(ours.back(), own).execute(stream, ours.back(), own);
  }
  const dnnl::primitive primitive(description);
  const auto step = [&] {
    primitive.execute(stream, theirs);
    stream.wait();
  };
  step();
  dnnl::memory& result = theirs.at(operands[2].role);
  dnnl::reorder(result, ours[2]).execute(stream, result, ours[2]);
  stream.wait();
  trial.check();
  state.SetLabel(description.impl_info_str());
  measure(state, trial.work(), step);
}

}  // namespace

void add_onednn(const Spec& given, kernels::Pass pass, const std::string& name, double zeros) {
  Spec spec = given;
  if (spec.conv().is_pointwise() && spec.h * spec.w == 1)
    std::swap(spec.n, spec.w);  // the same memory, and faster there
  add(name, [=](benchmark::State& state) {
    const ConvTrial trial(spec, pass, zeros);
    const Operand x{DNNL_ARG_SRC, {spec.n, spec.c, spec.h, spec.w}, Tag::nhwc};
    const Operand y{DNNL_ARG_DST, {spec.n, spec.o, trial.conv.y.out, trial.conv.x.out}, Tag::nhwc};
    const Operand w =
        spec.g == 1 ? Operand{DNNL_ARG_WEIGHTS, {spec.o, spec.c, spec.k, spec.k}, Tag::oihw}
                    : Operand{DNNL_ARG_WEIGHTS, {spec.g, spec.o / spec.g, spec.c / spec.g, spec.k, spec.k}, Tag::goihw};
    const auto with_shape = [&](const auto& describe, const auto&... first) {
      const Dims padding(2, spec.p);
      return describe(first..., dnnl::algorithm::convolution_auto, x.laid_out(), w.laid_out(), y.laid_out(),
                      Dims(2, spec.s), Dims(2, spec.d - 1), padding, padding);
    };
    const auto forward = with_shape(describer<dnnl::convolution_forward>(), dnnl::prop_kind::forward_training);
    if (pass == kernels::Pass::Forward) return time_primitive(state, trial, forward, {x, w, y});
    if (pass == kernels::Pass::InputGrad) {
      return time_primitive(state, trial, with_shape(describer<dnnl::convolution_backward_data>(forward)),
                            {y.as(DNNL_ARG_DIFF_DST), w, x.as(DNNL_ARG_DIFF_SRC)});
    }
    time_primitive(state, trial, with_shape(describer<dnnl::convolution_backward_weights>(forward)),
                   {x, y.as(DNNL_ARG_DIFF_DST), w.as(DNNL_ARG_DIFF_WEIGHTS)});
  });
}

std::string onednn_version() {
  const dnnl::version_t& version = *dnnl::version();
  return text("oneDNN ", version.major, '.', version.minor, '.', version.patch);
}

}  // namespace gestalt::bench
#else
namespace gestalt::bench {

void add_onednn(const Spec& /*spec*/, kernels::Pass /*pass*/, const std::string& /*name*/, double /*zeros*/) {}
std::string onednn_version() { return "built without oneDNN"; }

}  // namespace gestalt::bench
#endif
