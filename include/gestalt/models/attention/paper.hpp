#pragma once

// The model of Chu and Goodman (2019). An autoencoder turns a picture into 128 numbers and back. Between its halves,
// a dense network turns the code of a mixture, and a goal, into the code of the goal's digit.

#include <gestalt/models/attention/margins.hpp>
#include <gestalt/models/attention/selection.hpp>

namespace gestalt::attention {

class PaperNetwork : public nn::Module {
 public:
  static constexpr Index side = 32, code_size = 128;

  /// As published, the code keeps whatever size it has learnt, and ten small goal inputs are easy to ignore beside
  /// it. `balanced` standardises the code, and multiplies the goal by 8.
  explicit PaperNetwork(bool balanced) : goal_gain_(balanced ? 8 : 1) {
    constexpr Size2 kernel = 4;
    for (Index inputs = 1; const Index outputs : {32, 64, 128})
      encoder.add(nn::Conv2d(std::exchange(inputs, outputs), outputs, kernel, {.stride = 2, .padding = 1}))
          .add(nn::ReLU());
    encoder.add(nn::Conv2d(128, code_size, kernel)).add(nn::Flatten());
    if (balanced) encoder.add(nn::BatchNorm(code_size));

    decoder.add(nn::Function([](const Tensor& code) { return reshape(code, {code.size(0), code_size, 1, 1}); }));
    decoder.add(nn::ConvTranspose2d(code_size, 64, kernel));
    for (Index inputs = 64; const Index outputs : {32, 16, 1}) {
      decoder.add(nn::ReLU());
      decoder.add(nn::ConvTranspose2d(std::exchange(inputs, outputs), outputs, kernel, {.stride = 2, .padding = 1}));
    }
  }

  nn::Sequential encoder = add_child("encoder", nn::Sequential());
  nn::Sequential decoder = add_child("decoder", nn::Sequential());  // to the log odds of ink
  nn::Sequential selector =
      add_child("selector", nn::Sequential{nn::Linear(code_size + goal_count, 500), nn::ReLU(), nn::Linear(500, 500),
                                           nn::ReLU(), nn::Linear(500, code_size)});

  Tensor select_code(const Tensor& code, const Tensor& goals) const {
    return selector(concatenate({code, goal_gain_ * one_hot(goals, goal_count, code.dtype())}, 1));
  }

  Tensor draw(const Tensor& code) const { return sigmoid(decoder(code)); }

  /// Sees only the middle 32x32 pixels.
  Selections attend(const Tensor& pictures) const {
    const Margins margins({pictures.size(2), pictures.size(3)}, side);
    const Index count = pictures.size(0);
    // The selector's large weights are best read once for all goals. The decoder's maps fit the cache for one.
    const Tensor goals = generate({goal_count * count}, int64, [=](Index i) { return i / count; });
    const Tensor codes = select_code(concatenate(std::vector(goal_count, encoder(margins.add(pictures)))), goals);
    const auto select = [&](Index goal) { return draw(slice(codes, 0, goal * count, (goal + 1) * count)); };
    return {margins.remove(under_each_goal(select))};
  }

 protected:
  Tensor forward(const Tensor& pictures) const override { return attend(pictures).selected; }

 private:
  double goal_gain_;
};

}  // namespace gestalt::attention
