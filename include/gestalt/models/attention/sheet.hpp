#pragma once

// Tells the sheet of paper from what is written on it.

#include <gestalt/core/eigen.hpp>

#include <Eigen/Cholesky>

#include <algorithm>
#include <cmath>
#include <vector>

namespace gestalt::attention {

/// Whether the ink is lighter or darker than the paper.
enum class Polarity { Found, Light, Dark };

namespace detail {

using Grey = Eigen::Array<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

inline float quantile(std::vector<float> values, double share) {
  const auto place = values.begin() + std::lround(share * static_cast<double>(values.size() - 1));
  std::nth_element(values.begin(), place, values.end());
  return *place;
}

/// value_at(row, column) at up to 32x32 evenly spread pixels.
template <class ValueAt>
std::vector<float> samples_of(const Grey& grey, const ValueAt& value_at) {
  constexpr Index most = 32;
  const auto spread = [](Index i, Index length) { return length <= most ? i : i * (length - 1) / (most - 1); };
  std::vector<float> values;
  for (Index i = 0; i < std::min<Index>(grey.rows(), most); ++i) {
    for (Index j = 0; j < std::min<Index>(grey.cols(), most); ++j)
      values.push_back(value_at(spread(i, grey.rows()), spread(j, grey.cols())));
  }
  return values;
}

/// Paper covers most of a picture. Where that leaves doubt, as under heavy noise, it is the edge that is paper.
inline Polarity polarity_by_area(const Grey& grey) {
  const float light = (grey > (grey.minCoeff() + grey.maxCoeff()) / 2).cast<float>().mean();
  if (std::abs(light - 0.5F) > 0.22F) return light > 0.5F ? Polarity::Dark : Polarity::Light;
  const Index top = grey.rows() / 8, left = grey.cols() / 8;
  const float middle = grey.block(top, left, grey.rows() - 2 * top, grey.cols() - 2 * left).mean();
  return middle < grey.mean() ? Polarity::Dark : Polarity::Light;
}

/// Leaves how far each pixel is from the paper, towards the ink. Returns the standard deviation of the paper's grain.
inline float subtract_even_paper(Grey& grey, Polarity polarity) {
  if ((polarity == Polarity::Found ? polarity_by_area(grey) : polarity) == Polarity::Dark) grey = 1 - grey;
  std::vector<float> edge;  // bold digits can fill half of the rest
  for (const Index row : {Index{0}, grey.rows() - 1})
    edge.insert(edge.end(), grey.row(row).begin(), grey.row(row).end());
  for (const Index column : {Index{0}, grey.cols() - 1})
    edge.insert(edge.end(), grey.col(column).begin(), grey.col(column).end());
  const float paper = quantile(edge, 0.5), grain = 1.9F * (quantile(edge, 0.7) - paper);
  grey -= paper;
  return grain;
}

/// The same, with any shading that is as smooth as a quadratic.
inline float subtract_shaded_paper(Grey& grey, Polarity polarity) {
  const double paper_rank = polarity == Polarity::Found ? 0.5 : (polarity == Polarity::Dark ? 0.8 : 0.2);
  grey -= quantile(samples_of(grey, grey), paper_rank);
  using Terms = Eigen::Matrix<float, 6, 1>;
  const auto terms = [&](Index y, Index x) {
    const float u = static_cast<float>(x) / static_cast<float>(grey.cols()) - 0.5F;
    const float v = static_cast<float>(y) / static_cast<float>(grey.rows()) - 0.5F;
    return Terms(1, u, v, u * u, u * v, v * v);
  };
  Terms shading = Terms::Zero();
  const auto stray = [&](Index y, Index x) { return std::abs(grey(y, x) - shading.dot(terms(y, x))); };
  float grain = 0;
  for (int round = 0; round < 5; ++round) {  // each fits the samples that the last one took for paper
    grain = 4 * quantile(samples_of(grey, stray), 0.2);
    if (grain == 0) break;
    Eigen::Matrix<float, 6, 6> products = 1e-3F * Eigen::Matrix<float, 6, 6>::Identity();
    Terms sums = Terms::Zero();
    samples_of(grey, [&](Index y, Index x) {
      const float weight = stray(y, x) < 2.5F * grain ? 1 : 0;
      products += weight * terms(y, x) * terms(y, x).transpose();
      sums += weight * terms(y, x) * grey(y, x);
      return weight;
    });
    shading = products.llt().solve(sums);
  }
  for (Index y = 0; !shading.isZero(0) && y < grey.rows(); ++y) {
    for (Index x = 0; x < grey.cols(); ++x) grey(y, x) -= shading.dot(terms(y, x));
  }
  // Ink is on the side that strays furthest.
  if (polarity == Polarity::Dark || (polarity == Polarity::Found && grey.cube().sum() < 0)) grey = -grey;
  return grain;
}

}  // namespace detail
}  // namespace gestalt::attention
