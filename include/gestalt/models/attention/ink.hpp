#pragma once

// From a drawing or a scan to what the models know: ink from 0 to 1, on black.

#include <gestalt/gestalt.hpp>

#include <Eigen/Cholesky>

#include <algorithm>
#include <cmath>
#include <vector>

namespace gestalt::attention {

/// Up to this side, a picture is taken to be at MNIST's scale already.
inline constexpr Index small_side = 40;

inline bool is_small(const Tensor& picture) { return std::max(picture.size(-2), picture.size(-1)) <= small_side; }

namespace detail {

using Grey = Eigen::Array<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

inline float quantile(std::vector<float> values, double share) {
  const auto place = values.begin() + std::lround(share * static_cast<double>(values.size() - 1));
  std::nth_element(values.begin(), place, values.end());
  return *place;
}

/// Calls visit(row, column, whether it is on the edge) for up to 32x32 evenly spread pixels.
template <class Visit>
void for_each_sample(const Grey& grey, const Visit& visit) {
  const Index rows = std::min<Index>(grey.rows(), 32), columns = std::min<Index>(grey.cols(), 32);
  for (Index i = 0; i < rows; ++i) {
    for (Index j = 0; j < columns; ++j) {
      visit(i * (grey.rows() - 1) / std::max<Index>(rows - 1, 1),
            j * (grey.cols() - 1) / std::max<Index>(columns - 1, 1),
            i == 0 || j == 0 || i == rows - 1 || j == columns - 1);
    }
  }
}

/// Calls visit(row, column) for the same, but four times on the edge: bold digits can fill half of a tight crop, and
/// seldom its edge.
template <class Visit>
void for_each_vote(const Grey& grey, const Visit& visit) {
  for_each_sample(grey, [&](Index y, Index x, bool on_edge) {
    for (int vote = 0; vote < (on_edge ? 4 : 1); ++vote) visit(y, x);
  });
}

/// Stretches the greys to run from 0 to 1, with most of the picture on the dark side.
inline void stretch_to_ink(Grey& grey) {
  const float low = grey.minCoeff(), high = grey.maxCoeff();
  Index lead_of_light = 0;
  for_each_vote(grey, [&](Index y, Index x) { lead_of_light += grey(y, x) > (low + high) / 2 ? 1 : -1; });
  if (lead_of_light > 0)
    grey = high - grey;
  else
    grey -= low;
  if (high - low < 0.9F) grey /= std::max(high - low, 0.05F);
}

/// Takes away the paper, with any shading as smooth as a quadratic. Returns how far its grain strays from that.
inline float subtract_paper(Grey& grey) {
  std::vector<float> votes;
  for_each_vote(grey, [&](Index y, Index x) { votes.push_back(grey(y, x)); });
  grey -= quantile(votes, 0.5);
  using Terms = Eigen::Matrix<float, 6, 1>;
  const auto terms = [&](Index y, Index x) {
    const float u = static_cast<float>(x) / static_cast<float>(grey.cols()) - 0.5F;
    const float v = static_cast<float>(y) / static_cast<float>(grey.rows()) - 0.5F;
    return Terms(1, u, v, u * u, u * v, v * v);
  };
  Terms shading = Terms::Zero();
  float grain = 0;
  for (int round = 0; round < 4; ++round) {  // each fits the samples that the last one took for paper
    const auto stray = [&](Index y, Index x) { return std::abs(grey(y, x) - shading.dot(terms(y, x))); };
    votes.clear();
    for_each_vote(grey, [&](Index y, Index x) { votes.push_back(stray(y, x)); });
    grain = quantile(votes, 0.5);
    if (grain == 0) return 0;
    Eigen::Matrix<float, 6, 6> products = 1e-3F * Eigen::Matrix<float, 6, 6>::Identity();
    Terms sums = Terms::Zero();
    for_each_sample(grey, [&](Index y, Index x, bool) {
      if (stray(y, x) > 3 * grain) return;
      products += terms(y, x) * terms(y, x).transpose();
      sums += terms(y, x) * grey(y, x);
    });
    shading = products.llt().solve(sums);
  }
  for (Index y = 0; y < grey.rows(); ++y) {
    for (Index x = 0; x < grey.cols(); ++x) grey(y, x) -= shading.dot(terms(y, x));
  }
  return grain;
}

inline void lift_ink_off_paper(Grey& grey) {
  const float grain = subtract_paper(grey);
  if (grey.cube().sum() < 0) grey = -grey;  // the ink is on the side that strays furthest
  const float darkest = grey.maxCoeff();
  std::vector<float> strokes;
  std::ranges::copy_if(grey.reshaped<Eigen::RowMajor>(), std::back_inserter(strokes),
                       [&](float v) { return v > darkest / 4; });
  if (darkest < std::max(0.05F, std::min(8 * grain, 0.3F))) return static_cast<void>(grey.setZero());  // blank
  const float usual = quantile(std::move(strokes), 0.75), full = usual > 0.9F ? 1 : usual;
  const float faintest = std::min(4 * grain, 0.4F * full);
  grey = ((grey - faintest) / (full - faintest)).max(0.0F).min(1.0F);
}

}  // namespace detail

/// 1 x H x W ink from a C x H x W picture in 0 to 1, whether it is dark on light or light on dark.
inline Tensor ink_of(const Tensor& picture) {
  require(picture.rank() == 3 && picture.elements() > 0 && picture.dtype() == float32,
          "ink_of: needs a float32 picture of shape C x H x W, got ", picture.dtype(), picture.shape());
  const Index height = picture.size(1), width = picture.size(2);
  const Tensor luminance = picture.size(0) == 1 ? picture : mean(picture.detach(), {0});
  detail::Grey grey = Eigen::Map<const detail::Grey>(luminance.raw<float>(), height, width);
  is_small(picture) ? detail::stretch_to_ink(grey) : detail::lift_ink_off_paper(grey);
  const Tensor ink({1, height, width});
  std::copy_n(grey.data(), grey.size(), ink.raw<float>());
  return ink;
}

}  // namespace gestalt::attention
