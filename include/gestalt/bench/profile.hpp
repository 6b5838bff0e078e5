#pragma once

// Where the time of a step goes, layer by layer. Fusion stays on: a fused run counts for its first layer.

#include <gestalt/autodiff/observer.hpp>
#include <gestalt/nn/module.hpp>

#include <algorithm>
#include <chrono>
#include <functional>
#include <iomanip>
#include <map>
#include <sstream>
#include <string>
#include <vector>

namespace gestalt::bench {

/// Milliseconds for each step, without those of the layers inside.
struct LayerTime {
  std::string layer;
  double forward = 0, backward = 0;
};

namespace detail {

class Profiler : public Observer {
 public:
  explicit Profiler(const nn::Module& network) : device_(network.device()) {
    network.visit([&](const std::string& path, const nn::Module& module) {
      if (!path.empty()) paths_.try_emplace(identity(module), path);
    });
    current() = this;
  }
  ~Profiler() override { current() = outer_; }
  Profiler(const Profiler&) = delete;
  Profiler& operator=(const Profiler&) = delete;

  void enter(const nn::Module& layer) override {
    const auto path = paths_.find(identity(layer));
    if (path == paths_.end()) return push(stack_.back());
    const auto row =
        static_cast<std::size_t>(std::ranges::find(times, path->second, &LayerTime::layer) - times.begin());
    if (row == times.size()) times.push_back({path->second});
    push({row, false});
  }

  void enter(std::uint64_t node_serial) override {
    const auto after = makers_.lower_bound(node_serial);
    push({after == makers_.end() ? 0 : after->second, true});
  }

  void leave() override {
    charge();
    stack_.pop_back();
  }

  void charge() {
    synchronize(device_);
    const auto now = std::chrono::steady_clock::now();
    const auto [row, backward] = stack_.back();
    (backward ? times[row].backward : times[row].forward) +=
        std::chrono::duration<double, std::milli>(now - since_).count();
    since_ = now;
    makers_[Node::next_serial()] = row;
  }

  std::vector<LayerTime> times{{"(loss, optimiser and the rest)"}};

 private:
  struct Place {
    std::size_t row;
    bool backward;
  };

  /// Copies of a module share their state.
  static const void* identity(const nn::Module& module) { return &module.children(); }

  void push(Place place) {
    charge();
    stack_.push_back(place);
  }

  Device device_;
  Observer* outer_ = current();
  std::map<const void*, std::string> paths_;
  std::map<std::uint64_t, std::size_t> makers_;  // the row that made the nodes up to each serial
  std::vector<Place> stack_{{0, false}};
  std::chrono::steady_clock::time_point since_ = std::chrono::steady_clock::now();
};

}  // namespace detail

/// Runs `step`, which may do anything with the network, once to warm up and then `repeats` times.
inline std::vector<LayerTime> profile(const nn::Module& network, const std::function<void()>& step,
                                      Index repeats = 10) {
  require(repeats > 0, "profile: needs at least one repeat, got ", repeats);
  step();
  synchronize(network.device());
  detail::Profiler profiler(network);
  for (Index i = 0; i < repeats; ++i) step();
  profiler.charge();
  std::vector<LayerTime> times = profiler.times;
  std::rotate(times.begin(), times.begin() + 1, times.end());
  for (LayerTime& time : times)
    time.forward /= static_cast<double>(repeats), time.backward /= static_cast<double>(repeats);
  return times;
}

inline std::ostream& operator<<(std::ostream& out, const std::vector<LayerTime>& times) {
  double total = 0;
  for (const LayerTime& time : times) total += time.forward + time.backward;
  std::ostringstream table;
  const auto line = [&](const auto& layer, const auto& forward, const auto& backward, const auto& share) {
    table << std::left << std::setw(32) << layer << std::right << std::fixed << std::setprecision(3) << std::setw(12)
          << forward << std::setw(13) << backward << std::setprecision(1) << std::setw(7) << share << '\n';
  };
  line("layer", "forward ms", "backward ms", "%");
  for (const auto& [layer, forward, backward] : times) {
    if (forward + backward > 0.0005 * total) line(layer, forward, backward, 100 * (forward + backward) / total);
  }
  return out << table.str();
}

}  // namespace gestalt::bench
