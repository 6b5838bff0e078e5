#pragma once

#include <gestalt/ops/activations.hpp>

#include <utility>

namespace gestalt {

/// What becomes of the losses of single examples (cross-entropy) or values (the others).
enum class Reduction { Mean, Sum, None };

namespace detail {

inline Tensor reduce_losses(const Tensor& losses, Reduction reduction) {
  if (reduction == Reduction::None) return losses;
  return reduction == Reduction::Mean ? mean(losses) : sum(losses);
}

/// Broadcasting a target of shape [N] against outputs of shape [N, 1] would give a wrong loss in silence.
inline void require_target(std::string_view op, const Tensor& output, const Tensor& target) {
  require_floats(op, output, target);
  require(output.shape() == target.shape(), op, ": needs a target of shape ", output.shape(), ", got ", target.shape());
}

inline void require_labels(std::string_view op, const Shape& logits, const Tensor& labels) {
  require(logits.rank() == 2, op, ": needs logits of shape [examples, classes], got ", logits);
  require(labels.dtype() == int64 && labels.shape() == Shape{logits[0]}, op, ": needs int64 labels of shape [",
          logits[0], "], got ", labels.dtype(), labels.shape());
  if (labels.device() == Device::Cuda) return;  // the card checks those as it uses them
  for (const Index label : labels.values<std::int64_t>()) {
    require(0 <= label && label < logits[1], op, ": label ", label, " is not one of ", logits[1], " classes");
  }
}

/// A loss of each difference d, whose backward rule for the output is back(error, d).
template <class Value, class Back>
Tensor difference_loss(std::string_view op, const Tensor& output, const Tensor& target, Reduction reduction,
                       const Value& value, const Back& back) {
  require_target(op, output, target);
  const Tensor difference = output.detach() - target.detach();
  const double share = reduction == Reduction::Mean ? 1 / static_cast<double>(output.elements()) : 1;
  const auto rule = [&](double factor) {
    return [=](const Tensor& error) { return map(op, back, error * factor, difference); };
  };
  return record(op, reduce_losses(map(op, value, difference), reduction),
                {{output, rule(share)}, {target, rule(-share)}});
}

/// [labels, classes]: zeros, but for each row's value at its label.
inline Tensor put_at_labels(const Tensor& values, const Tensor& labels, Index classes) {
  Tensor table = values.blank({labels.elements(), classes});
  with_kernels(table, [&]<class T>(Kernels<T>& run) {
    run.put_at_labels({labels.elements(), classes}, values.address<T>(),
                      labels.on(table.device()).address<std::int64_t>(), table.address<T>());
  });
  return table;
}

/// Each row's value at its label.
inline Tensor pick(const Tensor& table, const Tensor& labels) {
  const Tensor picked = table.blank({table.size(0)});
  with_kernels(table, [&]<class T>(Kernels<T>& run) {
    run.pick_at_labels({table.size(0), table.size(1)}, table.address<T>(),
                       labels.on(table.device()).address<std::int64_t>(), picked.address<T>());
  });
  const auto put_back = [labels = Saved(labels), classes = table.size(1)](const Tensor& error) {
    return put_at_labels(error, *labels, classes);
  };
  return record("pick", picked, {{table, put_back}});
}

}  // namespace detail

inline Tensor l1_loss(const Tensor& output, const Tensor& target, Reduction reduction = Reduction::Mean) {
  const auto value = [](const auto& d) GESTALT_INLINE { return if_less(d, 0, -d, d); };
  const auto back = [](const auto& error, const auto& d)
                        GESTALT_INLINE { return if_less(d, 0, -error, if_less(0, d, error, d)); };
  return detail::difference_loss("l1_loss", output, target, reduction, value, back);
}

inline Tensor mse_loss(const Tensor& output, const Tensor& target, Reduction reduction = Reduction::Mean) {
  const auto value = [](const auto& d) GESTALT_INLINE { return d * d; };
  const auto back = [](const auto& error, const auto& d) GESTALT_INLINE { return 2 * error * d; };
  return detail::difference_loss("mse_loss", output, target, reduction, value, back);
}

/// A row of zeros for each int64 label, with a one at the label.
inline Tensor one_hot(const Tensor& labels, Index classes, DType dtype = float32) {
  detail::require_labels("one_hot", {labels.elements(), classes}, labels);
  const Tensor marks = ones(labels.shape(), dtype == int64 ? float32 : dtype, labels.device());
  return detail::put_at_labels(marks, labels, classes).to(dtype);
}

struct CrossEntropyOptions {
  double label_smoothing = 0;
  Reduction reduction = Reduction::Mean;
};

/// From logits [examples, classes] to int64 labels [examples], or to probabilities shaped like the logits.
inline Tensor cross_entropy(const Tensor& logits, const Tensor& target, const CrossEntropyOptions& options = {}) {
  require_floats("cross_entropy", logits);
  const double smoothing = options.label_smoothing;
  require(0 <= smoothing && smoothing <= 1, "cross_entropy: needs label smoothing from 0 to 1, got ", smoothing);
  require(device_of(logits, target) == logits.device() || !needs_grad(logits),
          "cross_entropy: the target is on cuda, but the logits need a gradient and are on the cpu; ",
          "move their network with .to(gestalt::Device::Cuda)");
  const bool labelled = target.dtype() == int64 || target.rank() != 2;
  if (labelled) {
    detail::require_labels("cross_entropy", logits.shape(), target);
  } else {
    detail::require_target("cross_entropy", logits, target);
  }
  const Tensor log_p = log_softmax(logits.on(device_of(logits, target)));
  Tensor fit = labelled ? detail::pick(log_p, target) : sum(target * log_p, {1});
  if (smoothing > 0) fit = (1 - smoothing) * fit + smoothing * mean(log_p, {1});
  return detail::reduce_losses(-fit, options.reduction);
}

/// From probabilities. As in PyTorch, logarithms stop at -100, so a sure wrong answer has a finite loss.
inline Tensor binary_cross_entropy(const Tensor& output, const Tensor& target, Reduction reduction = Reduction::Mean) {
  detail::require_target("binary_cross_entropy", output, target);
  const Tensor p = output.detach(), t = target.detach();
  with_kernels(p, [&]<class T>(Kernels<T>& run) {
    run.require_probabilities(
        p.elements(), p.address<T>(),
        "binary_cross_entropy: needs outputs from 0 to 1; for logits, use binary_cross_entropy_with_logits");
    run.require_probabilities(t.elements(), t.on(p.device()).address<T>(),
                              "binary_cross_entropy: needs targets from 0 to 1");
  });
  const Tensor log_yes = clamp(log(p), -100, 0), log_no = clamp(log(1 - p), -100, 0);
  const auto to_output = [p = Saved(p), t = Saved(t)](const Tensor& error) {
    return error * (*p - *t) / clamp(*p * (1 - *p), 1e-12F, 1);
  };
  const auto to_target = [log_yes, log_no](const Tensor& error) { return error * (log_no - log_yes); };
  const Tensor losses = (t - 1) * log_no - t * log_yes;
  return detail::reduce_losses(record("binary_cross_entropy", losses, {{output, to_output}, {target, to_target}}),
                               reduction);
}

/// binary_cross_entropy(sigmoid(logits), target), but exact for large logits.
inline Tensor binary_cross_entropy_with_logits(const Tensor& logits, const Tensor& target,
                                               Reduction reduction = Reduction::Mean) {
  constexpr std::string_view op = "binary_cross_entropy_with_logits";
  detail::require_target(op, logits, target);
  const Tensor z = logits.detach(), t = target.detach();
  const Tensor losses = relu(z) - z * t + map_array(op, [](const auto& v) { return v.log1p(); }, exp(-abs(z)));
  const auto to_logits = [z = Saved(z), t = Saved(t)](const Tensor& error) { return error * (sigmoid(*z) - *t); };
  const auto to_target = [z = Saved(z)](const Tensor& error) { return -error * *z; };
  return detail::reduce_losses(record(op, losses, {{logits, to_logits}, {target, to_target}}), reduction);
}

/// How many rows of logits are largest at their label.
inline Index count_correct(const Tensor& logits, const Tensor& labels) {
  detail::require_labels("count_correct", logits.shape(), labels.on(Device::Cpu));
  return static_cast<Index>(sum(equal(argmax(logits).to(float64), labels.to(float64))).item());
}

}  // namespace gestalt
