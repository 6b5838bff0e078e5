#pragma once

#include <gestalt/nn/module.hpp>
#include <gestalt/ops/arithmetic.hpp>

#include <list>
#include <memory>
#include <string>
#include <utility>

namespace gestalt::nn {

/// An electrode on one named layer. While it lives, it records the layer's output and the error that comes back to
/// it, and it can change either. The network must outlive it.
///
///   nn::Probe probe(network, "layer2");
///   probe.scale_error(0.5);
///   loss(network(x)).backward();
///   std::cout << probe.activation() << probe.error();
class Probe {
 public:
  Probe(const Module& network, const std::string& path) : taps_(network.at(path).taps()) {
    tap_ = taps_.insert(taps_.end(), [record = record_](const Tensor& output) { return watch(record, output); });
  }
  ~Probe() { taps_.erase(tap_); }
  Probe(const Probe&) = delete;
  Probe& operator=(const Probe&) = delete;

  /// The layer's latest output. It is part of the graph, so `grad` takes it as an input.
  Tensor activation() const {
    require(record_->activation.defined(), "Probe: no activity has passed this layer yet");
    return record_->activation;
  }

  /// The latest error to pass back through the layer's output, before this probe changed it.
  Tensor error() const {
    require(record_->error.defined(), "Probe: no error has passed back through this layer yet");
    return record_->error;
  }

  /// From now on the layers above get change(output).
  void change_activation(Module::Tap change) { record_->change_activation = std::move(change); }

  /// From now on this layer and those below get change(error).
  void change_error(ErrorRule change) { record_->change_error = std::move(change); }

  void scale_error(double gain) {
    change_error([gain](const Tensor& error) { return error * gain; });
  }

  void cut_error() { change_error(zeros_like); }

 private:
  struct Record {
    Tensor activation, error;
    Module::Tap change_activation;
    ErrorRule change_error;
  };

  static Tensor watch(const std::shared_ptr<Record>& record, Tensor output) {
    // Even in a frozen network with a plain input, error should come back as far as the probe.
    if (!output.tracks_grad() && !NoGrad::active()) output = output.detach().requires_grad();
    // The record holds the graph, so the graph may hold the record only weakly.
    record->activation = on_error(output, [weak = std::weak_ptr(record)](const Tensor& error) {
      const std::shared_ptr<Record> alive = weak.lock();
      if (!alive) return error;
      alive->error = error;
      return alive->change_error ? alive->change_error(error) : error;
    });
    return record->change_activation ? record->change_activation(record->activation) : record->activation;
  }

  std::shared_ptr<Record> record_ = std::make_shared<Record>();
  std::list<Module::Tap>& taps_;
  std::list<Module::Tap>::iterator tap_;
};

}  // namespace gestalt::nn
