#pragma once

// A second opinion on Rubin's figure: a small network that tells faces from objects. It shares no weights and no
// architecture with the networks that it judges, and it sees only grey, so skin colour cannot sway it.

#include <gestalt/data/augment.hpp>
#include <gestalt/data/image_folder.hpp>
#include <gestalt/models/resnet/attack.hpp>
#include <gestalt/train/train.hpp>

#include <vector>

namespace gestalt::illusion {

class FaceJudge {
 public:
  /// Trains on 64 x 64 pictures, under a mild attack, so that a faint pattern cannot pass for a face.
  FaceJudge(const ImageFolder& faces, const ImageFolder& objects, std::uint64_t seed, Device device = Device::Cpu) {
    const Seeded seeded(seed);
    Index channels = 1;
    for (const Index outputs : {16, 32, 64, 64}) {
      network_.add(nn::Conv2d(std::exchange(channels, outputs), outputs, 4, {.stride = 2, .padding = 1}))
          .add(nn::ReLU());
    }
    network_.add(nn::Flatten()).add(nn::Linear(channels * 4 * 4, 2));
    network_.to(device);

    optim::AdamW optimizer(network_.parameters(), {.learning_rate = 0.002});
    const auto classify = [&](const Tensor& pictures) { return logits(pictures); };
    const auto loss = [&](const Batch& batch, double done) {
      const Tensor pictures =
          resnet::attack(classify, flip_and_shift(batch.inputs.to(device), 8), batch.targets, {.radius = done});
      return cross_entropy(logits(pictures), batch.targets, {.label_smoothing = 0.02});
    };
    train(network_, optimizer, {mixed(objects.train, faces.train), loss},
          {.epochs = 8, .batch_size = 64, .seed = seed, .schedule = optim::warm_up(0.2, optim::linear_decay())});
    network_.requires_grad(false);
    test_accuracy = accuracy(mixed(objects.test, faces.test), [&](const Batch& batch) { return logits(batch.inputs); });
  }

  /// The log-odds that a picture is a face.
  double operator()(const Tensor& picture) const {
    const Tensor both = logits(stack({picture}));
    return both.at({0, 1}) - both.at({0, 0});
  }

  double test_accuracy = 0;

 private:
  /// Each picture loses its colour, its brightness and its contrast.
  Tensor logits(const Tensor& pictures) const {
    const Tensor levels = mean(pictures, {1}, keep_axes), centred = levels - mean(levels, {2, 3}, keep_axes);
    return network_(centred / sqrt(mean(square(centred), {2, 3}, keep_axes) + 1e-3));
  }

  /// All the faces, and as many objects from across their classes.
  static Dataset mixed(const Dataset& objects, const Dataset& faces) {
    require(faces.size > 0 && objects.size > 0, "FaceJudge: needs faces and objects, to train on and to test");
    std::vector<Index> every_face, some_objects;
    for (Index i = 0; i < faces.size; ++i)
      every_face.push_back(i), some_objects.push_back(i * objects.size / faces.size);
    return tensor_dataset(concatenate({objects.fetch(some_objects).inputs, faces.fetch(every_face).inputs}),
                          generate({2 * faces.size}, int64, [&](Index i) { return i / faces.size; }));
  }

  nn::Sequential network_;
};

}  // namespace gestalt::illusion
