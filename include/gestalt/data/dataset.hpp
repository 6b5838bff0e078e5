#pragma once

#include <gestalt/core/create.hpp>

#include <algorithm>
#include <functional>
#include <span>

namespace gestalt {

struct Batch {
  Tensor inputs;
  Tensor targets;
};

/// Numbered examples, fetched a batch at a time.
struct Dataset {
  Index size = 0;
  std::function<Batch(std::span<const Index> examples)> fetch;
  /// Is told what will be fetched next, so that it can get that ready meanwhile.
  std::function<void(std::span<const Index> examples)> expect = [](std::span<const Index>) {};
};

/// Calls visit(examples) for the numbers from `first` up to `end`, a batch at a time.
inline void for_each_batch(Index first, Index end, Index batch_size,
                           const std::function<void(std::span<const Index>)>& visit) {
  for (; first < end; first += batch_size) visit(counting(std::min(batch_size, end - first), first));
}

/// The given entries of x's first axis, outside any graph.
inline Tensor gather_rows(const Tensor& x, std::span<const Index> rows) {
  const Index count = x.size(0);
  Shape shape = x.shape();
  shape[0] = std::ssize(rows);
  for (const Index row : rows)
    require(0 <= row && row < count, "gather_rows: row ", row, " is outside shape ", x.shape());
  Tensor result = x.blank(shape, x.layout());
  const Index length = x.elements() / std::max<Index>(count, 1);
  if (x.device() == Device::Cuda) {
    const Tensor numbers = generate({shape[0]}, int64, [&](Index i) { return rows[i]; }).copied_to(Device::Cuda);
    card().gather_rows(result.storage().data(), x.storage().data(), x.dtype(), numbers.address<Index>(), shape[0],
                       length);
    return result;
  }
  with_type(x.dtype(), [&]<class T>() {
    T* target = result.raw<T>();
    for (const Index row : rows) target = std::copy_n(x.raw<T>() + row * length, length, target);
  });
  return result;
}

/// The examples along the first axis of two tensors. If those are on the card, batches never leave it.
inline Dataset tensor_dataset(const Tensor& inputs, const Tensor& targets) {
  require(inputs.size(0) == targets.size(0), "tensor_dataset: needs one target for each input, got shapes ",
          inputs.shape(), " and ", targets.shape());
  return {inputs.size(0), [=](std::span<const Index> examples) {
            return Batch{gather_rows(inputs, examples), gather_rows(targets, examples)};
          }};
}

/// Examples `first` to `end - 1`, as for holding some out.
inline Dataset subset(const Dataset& all, Index first, Index end) {
  require(0 <= first && first <= end && end <= all.size, "subset: ", first, " to ", end, " is outside a data set of ",
          all.size);
  const auto in_all = [first, size = end - first](std::span<const Index> examples) {
    std::vector<Index> shifted(examples.begin(), examples.end());
    for (Index& example : shifted) {
      require(0 <= example && example < size, "example ", example, " is outside a data set of ", size);
      example += first;
    }
    return shifted;
  };
  return {end - first, [=](std::span<const Index> examples) { return all.fetch(in_all(examples)); },
          [=](std::span<const Index> examples) { all.expect(in_all(examples)); }};
}

}  // namespace gestalt
