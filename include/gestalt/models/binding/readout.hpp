#pragma once

// How an output layer stands for answers.

#include <gestalt/models/binding/answers.hpp>
#include <gestalt/ops/losses.hpp>

#include <algorithm>
#include <numeric>
#include <span>
#include <vector>

namespace gestalt::binding {

enum class Output {
  Joint,     // one softmax over whole answers, which seems to be the paper's
  PerObject  // one softmax for each object, and ties may be answered in any order
};

class Readout {
 public:
  /// With a softmax for each object, every order of them is tried.
  static constexpr Index most_matched_objects = 6;

  /// `choices` are what a softmax picks from, sorted: whole answers, or what may be said of one object.
  Readout(Question question, Output output, Index objects, std::vector<Answer> choices)
      : question_(std::move(question)), output_(output), objects_(objects), choices_(std::move(choices)) {
    require(output == Output::Joint || objects <= most_matched_objects, "a softmax for each object takes up to ",
            most_matched_objects, " objects, got ", objects);
    const Index length = std::ssize(question_.attributes) * objects / softmaxes();
    require(!choices_.empty() && std::ranges::is_sorted(choices_) &&
                std::ranges::all_of(choices_, [&](const Answer& choice) { return std::ssize(choice) == length; }),
            "a readout needs sorted choices of ", length, " values each");
  }

  /// An output that no training scene asks for would only learn never to win, so it is left out.
  static Readout for_scenes(const Question& question, Output output, std::span<const Scene> training) {
    std::set<Answer> choices;
    for (const Scene& scene : training) {
      if (output == Output::Joint) {
        choices.insert(question.answer(scene));
      } else {
        for (const Placed& object : scene) choices.insert(question.said_of(object));
      }
    }
    return {question, output, std::ssize(training.front()), {choices.begin(), choices.end()}};
  }

  const Question& question() const { return question_; }
  const std::vector<Answer>& choices() const { return choices_; }
  Index outputs() const { return softmaxes() * std::ssize(choices_); }

  /// For training scenes. With a softmax for each object, it is the loss of the best matching.
  Tensor loss(const Tensor& logits, std::span<const Scene> scenes) const {
    const Tensor scores = output_ == Output::Joint ? Tensor() : logits.detach().on(Device::Cpu);
    std::vector<Index> labels;
    for (Index i = 0; i < std::ssize(scenes); ++i) {
      if (output_ == Output::Joint) {
        labels.push_back(number_of(question_.answer(scenes[i])));
      } else {
        std::ranges::copy(best_matching(scores.values().subspan(i * outputs()), scenes[i]), std::back_inserter(labels));
      }
    }
    return cross_entropy(by_softmax(logits), generate({std::ssize(labels)}, int64, [&](Index i) { return labels[i]; }));
  }

  std::vector<Answer> answers(const Tensor& logits) const {
    const Tensor best = argmax(by_softmax(logits)).on(Device::Cpu);
    std::vector<Answer> all(logits.size(0));
    for (Index i = 0; const Index choice : best.values<std::int64_t>())
      std::ranges::copy(choices_[choice], std::back_inserter(all[i++ / softmaxes()]));
    return all;
  }

  /// Every object must be right.
  bool is_right(const Answer& said, const Scene& scene) const {
    if (output_ == Output::Joint) return said == question_.answer(scene);
    bool right = false;
    for_each_order(scene, [&](const Scene& order) { right = right || said == question_.listed(order); });
    return right;
  }

  Ceilings ceilings(std::span<const Scene> training, std::span<const Scene> test) const {
    if (output_ == Output::Joint) return ceilings_of(question_, training, test);
    const auto can_say = [&](const Placed& object) {
      return std::ranges::binary_search(choices_, question_.said_of(object));
    };
    const auto covered =
        std::ranges::count_if(test, [&](const Scene& scene) { return std::ranges::all_of(scene, can_say); });
    return {1, static_cast<double>(covered) / static_cast<double>(test.size())};
  }

 private:
  Index softmaxes() const { return output_ == Output::Joint ? 1 : objects_; }
  Tensor by_softmax(const Tensor& logits) const { return reshape(logits, {-1, std::ssize(choices_)}); }

  Index number_of(const Answer& choice) const {
    const auto found = std::ranges::lower_bound(choices_, choice);
    require(found != choices_.end() && *found == choice, "this readout has no output for a scene's answer");
    return found - choices_.begin();
  }

  /// The orders that the map allows. Without a map, all are.
  template <class Visit>
  void for_each_order(Scene scene, const Visit& visit) const {
    const auto by_place = [](const Placed& object) { return object.values[Location]; };
    const auto by_map = [&](const Placed& object) { return question_.map ? object.values[*question_.map] : 0; };
    std::ranges::sort(scene, {}, by_place);
    do {
      if (std::ranges::is_sorted(scene, {}, by_map)) visit(scene);
    } while (std::ranges::next_permutation(scene, {}, by_place).found);
  }

  /// Each softmax's normaliser is the same in every order, so the largest sum of logits has the least loss.
  std::vector<Index> best_matching(std::span<const float> logits, const Scene& scene) const {
    std::vector<Index> best, labels;
    double best_sum = 0;
    for_each_order(scene, [&](const Scene& order) {
      labels.clear();
      double sum = 0;
      for (const Placed& object : order) {
        const Index label = number_of(question_.said_of(object));
        sum += logits[labels.size() * choices_.size() + label];
        labels.push_back(label);
      }
      if (best.empty() || sum > best_sum) best = labels, best_sum = sum;
    });
    return best;
  }

  Question question_;
  Output output_;
  Index objects_;
  std::vector<Answer> choices_;
};

}  // namespace gestalt::binding
