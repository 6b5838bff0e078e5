#pragma once

// The three passes of a convolution as one matrix product at each of Winograd's points.
//
// A stride splits the kernel and the input into phases: at stride 2, even taps meet only even pixels, and odd taps
// odd ones. Each phase is a convolution of stride 1 with a kernel half as wide. So two or three taps a phase cover
// kernels of 2 and 3 at stride 1, and of 3 to 6 at stride 2.

#include <gestalt/core/threads.hpp>
#include <gestalt/kernels/cpu/conv_weight_grad.hpp>
#include <gestalt/kernels/cpu/pack.hpp>
#include <gestalt/kernels/cpu/winograd_tiles.hpp>

#include <algorithm>
#include <vector>

namespace gestalt::kernels::cpu::winograd {

/// The transforms for a number of taps. All else is the same code for both.
struct Scheme {
  using To = void (*)(const float*, const Squares&, const Range&, Index, const Points&);
  using From = void (*)(const Points&, const Squares&, const Range&, Index, float*, const Finish<float>&);

  int taps, patch;
  To patch_to_points, kernel_to_points, tile_to_points;
  From points_to_tile, points_to_kernel;

  template <class S>
  static Scheme of() {
    return {S::taps,
            S::patch,
            to_points<typename S::PatchToPoints>,
            to_points<typename S::KernelToPoints>,
            to_points<typename S::TileToPoints>,
            from_points<typename S::PointsToTile>,
            from_points<typename S::PointsToKernel>};
  }
};

inline bool applies(const Conv& conv) {
  const Index kernel = conv.y.kernel, stride = conv.y.stride, taps = ceil_div(kernel, stride);
  return conv.x.kernel == kernel && conv.x.stride == stride && stride <= 2 && (taps == 2 || taps == 3) &&
         conv.y.dilation * conv.x.dilation == 1 && conv.groups == 1 && conv.in_channels % active_lanes() == 0 &&
         conv.out_channels % active_lanes() == 0;
}

/// The input gradient is mostly a convolution of its own, with the kernel turned half a circle. But where the output
/// is one tile, it is cheaper to take the forward pass's steps backwards: there are no patches that overlap.
inline bool retraces(const Conv& conv) {
  const auto one_patch = [](const Slide& slide) { return slide.out <= tile && slide.padding + slide.in <= tile + 2; };
  return conv.y.kernel == 3 && conv.y.stride == 1 && one_patch(conv.y) && one_patch(conv.x) &&
         std::max(conv.y.in, conv.x.in) > tile;
}

/// Where the phases of one convolution lie in its kernel and its images.
struct Phases {
  Conv conv;
  Index stride = conv.y.stride, count = stride * stride;
  Scheme scheme = ceil_div(conv.y.kernel, stride) == 2 ? Scheme::of<TwoTaps>() : Scheme::of<ThreeTaps>();
  Index points = Index{scheme.patch} * scheme.patch;

  /// In an odd kernel, the odd phase is a tap short. That makes it zero at the last point, or the first if turned.
  bool counts_at(Index phase, Index point, bool turned = false) const {
    const auto along = [&](Index own, Index place) {
      return own + stride * (scheme.taps - 1) < conv.y.kernel || place != (turned ? 0 : scheme.patch - 1);
    };
    return conv.y.kernel % stride == 0 ||
           (along(phase / stride, point / scheme.patch) && along(phase % stride, point % scheme.patch));
  }

  /// A phase's taps, if they lie `step` apart.
  Squares kernel(Index phase, Index step, bool turned = false) const {
    const auto along = [&](Index own) {
      return turned ? Comb{conv.y.kernel, own + stride * (scheme.taps - 1), -stride} : Comb{conv.y.kernel, own, stride};
    };
    return {along(phase / stride), along(phase % stride), step, 1, scheme.taps};
  }

  Size2 tiles() const { return {ceil_div(conv.y.out, tile), ceil_div(conv.x.out, tile)}; }
  Index tile_count() const { return conv.batch * tiles().h * tiles().w; }
  Squares outputs() const { return {{conv.y.out}, {conv.x.out}, conv.out_channels, tiles(), tile}; }

  std::vector<Squares> inputs() const {
    std::vector<Squares> all;
    for (Index phase = 0; phase < count; ++phase) {
      all.emplace_back(Comb{conv.y.in, phase / stride - conv.y.padding, stride},
                       Comb{conv.x.in, phase % stride - conv.x.padding, stride}, conv.in_channels, tiles(),
                       scheme.patch);
    }
    return all;
  }

  /// The input gradient has tiles of its own, over the pixels that one phase of the kernel reaches.
  Size2 input_tiles() const {
    return retraces(conv) ? 1 : Size2(ceil_div(conv.y.in, stride * tile), ceil_div(conv.x.in, stride * tile));
  }

  Size2 tiles_of(Pass pass) const { return pass == Pass::InputGrad ? input_tiles() : tiles(); }
  /// For each tile and pair of channels, in all phases.
  Index tile_products() const { return (conv.y.kernel + (tile - 1) * stride) * (conv.x.kernel + (tile - 1) * stride); }
  Index products(Pass pass) const { return conv.batch * tiles_of(pass).h * tiles_of(pass).w * tile_products(); }

  Comb reached(const Slide& slide, Index own) const { return {slide.in, (own + slide.padding) % stride, stride}; }
  Comb reaching(const Slide& slide, Index own) const {
    return {slide.out, (reached(slide, own).first + slide.padding) / stride - (scheme.taps - 1)};
  }
};

/// The cost as a share of the direct method's. Both are counted in multiply-adds, for one source channel and one
/// vector of targets. The constants, each for one point, were fitted on a Zen 5.
inline double relative_cost(const Conv& conv, Pass pass) {
  constexpr double transform_in = 16, transform_out = 12, larger_weights = 12.5;
  const Phases phases{conv};
  const auto real = [](Index number) { return static_cast<double>(number); };
  const double products = real(phases.tile_products()), ins = real(conv.in_channels), outs = real(conv.out_channels);
  const bool down = pass == Pass::InputGrad;
  const double transforms = down ? real(phases.count) * (transform_in / ins + transform_out / outs)
                                 : real(phases.count) * transform_in / outs + transform_out / ins;
  const Size2 tiles = phases.tiles_of(pass);
  return (real(conv.batch * tiles.h * tiles.w) * (products + real(phases.points) * transforms) +
          larger_weights * products) /
         real(conv.batch * conv.y.terms() * conv.x.terms());
}

/// From weights packed for the direct method. Going up, the phases are further sources; going down, further groups.
inline PackedWeights pack(const Conv& conv, Pass pass, const PackedWeights& direct) {
  const Phases phases{conv};
  const bool down = pass == Pass::InputGrad;
  PackedWeights packed(down ? phases.count : 1, phases.points, direct.sources * (down ? 1 : phases.count),
                       direct.targets);
  fill_panels(direct, [&](Index, Index panel, const Range& sources) {
    const Index pitch = packed.panels.pitch(panel);
    for (Index phase = 0; phase < phases.count; ++phase) {
      float* const to = down ? packed.panel(phase, panel) : packed.panel(0, panel) + phase * direct.sources * pitch;
      phases.scheme.kernel_to_points(direct.panel(0, panel) + sources.first * pitch,
                                     phases.kernel(phase, direct.sources * pitch, down && !retraces(conv)), {0, 1},
                                     sources.size() * pitch, {to + sources.first * pitch, packed.sources * pitch, 0});
    }
  });
  return packed;
}

inline std::vector<Row> even_rows(Index count, const Row& step) {
  std::vector<Row> rows(count);
  for (Index i = 0; i < count; ++i) rows[i] = {i * step.a, i * step.c};
  return rows;
}

/// The transforms would wait for memory, so the products between them fetch their pixels, a part at a time.
class Fetch {
 public:
  Fetch() = default;
  Fetch(const float* values, const Range& stretch, Index parts)
      : first_(values + stretch.first), size_(stretch.size()), part_((size_ / 16 / parts + 1) * 16) {}

  GESTALT_INLINE void part(Index i) const {
    for (Index k = i * part_; k < std::min((i + 1) * part_, size_); k += 16) __builtin_prefetch(first_ + k, 0, 2);
  }

 private:
  const float* first_ = nullptr;
  Index size_ = 0, part_ = 0;
};

/// A convolution of stride 1 from one or several phases of a source to one phase of a target.
struct Job {
  std::vector<Squares> sources;
  Squares targets;
  Scheme::To to_points;
  Scheme::From from_points;
  std::vector<std::vector<Run>> runs{};  // at each point
};

inline std::vector<Job> list_jobs(const Phases& phases, Pass pass) {
  const Conv& conv = phases.conv;
  std::vector<Job> jobs;
  const Scheme& scheme = phases.scheme;
  const bool down = pass == Pass::InputGrad;
  if (!down) jobs.push_back({phases.inputs(), phases.outputs(), scheme.patch_to_points, scheme.points_to_tile});
  for (Index phase = 0; phase < phases.count; ++phase) {
    if (down && retraces(conv)) {
      jobs.push_back(
          {{phases.outputs()}, phases.inputs()[0], scheme.tile_to_points, from_points<ThreeTaps::PointsToPatch>});
    } else if (down) {
      const Index y = phase / phases.stride, x = phase % phases.stride;
      const Size2 tiles = phases.input_tiles();
      const Squares errors(phases.reaching(conv.y, y), phases.reaching(conv.x, x), conv.out_channels, tiles,
                           scheme.patch);
      const Squares pixels(phases.reached(conv.y, y), phases.reached(conv.x, x), conv.in_channels, tiles, tile);
      jobs.push_back({{errors}, pixels, scheme.patch_to_points, scheme.points_to_tile});
    }
    const Index first = down ? 0 : phase * conv.in_channels, length = down ? conv.out_channels : conv.in_channels;
    jobs.back().runs.resize(phases.points);
    for (Index point = 0; point < phases.points; ++point) {
      if (phases.counts_at(phase, point, down)) append_run(jobs.back().runs[point], {first, first, length});
    }
  }
  return jobs;
}

/// A block of tiles goes through all three steps while it is in the cache.
class TiledConv {
 public:
  TiledConv(const Conv& conv, Pass pass, const PackedWeights& weights)
      : phases_{conv}, jobs_(list_jobs(phases_, pass)), weights_(weights) {
    const Size2 grid = phases_.tiles_of(pass);
    tiles_ = conv.batch * grid.h * grid.w;
    // Larger weights come from further away, and take more tiles to repay the trip.
    const Index pitch = weights.panels.pitch(0);
    const Index tall = tile_rows(static_cast<int>(active_lanes()), static_cast<int>(pitch / active_lanes()));
    const Index longest = round_up(weights.values() > 64 * 64 * 36 ? 30 : 16, tall);
    block_size_ = round_up(ceil_div(tiles_, ceil_div(tiles_, longest)), tall);
    rows_ = even_rows(block_size_, {weights.sources, pitch});
  }

  void run(const float* source, float* target, const Finish<float>& finish) const {
    const Index blocks = ceil_div(tiles_, block_size_) * std::ssize(jobs_), panels = weights_.panels.count();
    const Index shares = std::min(panels, ceil_div(free_threads(), blocks));
    // With too few tasks, a single one runs here, and the threads share each of its steps instead.
    const bool single = blocks * shares < free_threads() || free_threads() == 1;
    const Index tasks = single ? 1 : std::min(blocks * shares, Index{16} * free_threads());
    parallel_for(tasks, [&](Index task) {
      const Index in_step = point_step(block_size_, weights_.sources), pitch = weights_.panels.pitch(0);
      const Buffer<float> room(phases_.points * (in_step + point_step(block_size_, pitch)));
      const Points in{room.data(), in_step, weights_.sources},
          out{in.at(phases_.points), point_step(block_size_, pitch), pitch};
      const Range own = piece_of(blocks * shares, tasks, task);
      for (Index i = own.first; i < own.end; ++i) {
        run_block(i / shares, piece_of(panels, shares, i % shares), {source, in, out, target, finish});
      }
    });
  }

 private:
  struct Path {
    const float* source;
    Points in, out;
    float* target;
    Finish<float> finish;
  };

  void run_block(Index block, const Range& panels, const Path& path) const {
    const Index number = block % std::ssize(jobs_), first = block / std::ssize(jobs_) * block_size_;
    const Job& job = jobs_[number];
    const Index count = std::min(block_size_, tiles_ - first), piece = ceil_div(count, free_threads());
    const Index channels = weights_.sources / std::ssize(job.sources), points = phases_.points;
    parallel_ranges(count, piece, [&](Index from, Index to) {
      for (Index i = 0; i < std::ssize(job.sources); ++i) {
        job.to_points(path.source, job.sources[i], {first + from, first + to}, channels,
                      path.in.from(from, i * channels));
      }
    });
    const Index parts = points * panels.size();
    const bool narrow = weights_.targets == 16 && active_lanes() == 16;
    const bool last_job = number + 1 == std::ssize(jobs_), whole_rows = panels.size() == weights_.panels.count();
    const Fetch reads =
        last_job ? Fetch(path.source, job.sources.back().new_in({first + count, first + 2 * count}, tiles_), parts)
                 : Fetch();
    const Fetch writes = number == 0 && whole_rows
                             ? Fetch(path.target, job.targets.new_in({first, first + count}, tiles_), points)
                             : Fetch();
    for (Index panel = panels.first; panel < panels.end; ++panel) {
      const Index columns = weights_.panels.columns(panel), channel = weights_.panels.first(panel);
      const Index size = weights_.sources * columns;
      parallel_ranges(points, ceil_div(points, free_threads()), [&](Index from, Index to) {
        Lookahead ahead(weights_.panel(number, panel) + (from + 1) * size, size, count * weights_.sources);
        Product product{.a = path.in.at(from),
                        .b = weights_.panel(number, panel) + from * size,
                        .c = path.out.at(from),
                        .rows = std::span(rows_).first(count),
                        .runs = {},
                        .columns = columns,
                        .ahead = &ahead};
        for (Index point = from; point < to; ++point) {
          reads.part((panel - panels.first) * points + point);
          writes.part((panel - panels.first) * points + point);
          product.runs = job.runs[point];
          ahead.next = reinterpret_cast<std::uintptr_t>(product.b + size);
          narrow && !product.runs.empty() ? multiply_narrow(product, weights_.sources) : multiply(product);
          product.a += path.in.point_step, product.b += size, product.c += path.out.point_step;
        }
      });
      parallel_ranges(count, piece, [&](Index from, Index to) {
        job.from_points(path.out.from(from, 0), job.targets, {first + from, first + to}, columns, path.target + channel,
                        path.finish.from(channel, channel));
      });
    }
  }

  Phases phases_;
  std::vector<Job> jobs_;
  const PackedWeights& weights_;
  Index tiles_, block_size_;
  std::vector<Row> rows_;
};

/// Adds up, at each point, inputs times errors over some of the tiles. Blocks take turns, which fixes the order.
inline void sum_at_points(const Phases& phases, const Range& tiles, const float* x, const float* dy,
                          const Points& sums) {
  const Index ins = phases.conv.in_channels, outs = phases.conv.out_channels, depth = phases.count * ins;
  const Panels panels(outs);
  const Index blocks = ceil_div(tiles.size(), depth * outs > 64 * 64 ? 128 : (depth * outs > 32 * 32 ? 64 : 32)),
              block_size = ceil_div(tiles.size(), blocks);
  const Index in_step = point_step(block_size, depth), out_step = point_step(block_size, outs);
  const Buffer<float> room(phases.points * (in_step + out_step));
  const Points in{room.data(), in_step, depth};
  const auto errors = [&](Index panel) {
    return Points{in.at(phases.points) + panels.first(panel) * block_size, out_step, panels.pitch(panel)};
  };
  const std::vector<Squares> inputs = phases.inputs();
  const Squares outputs = phases.outputs();
  const std::vector<Row> rows = even_rows(depth, {1, outs});
  for (Index block = 0; block < blocks; ++block) {
    const Range range = piece_of(tiles.size(), blocks, block);
    parallel_ranges(range.size(), 8, [&](Index from, Index to) {
      const Range some{tiles.first + range.first + from, tiles.first + range.first + to};
      for (Index i = 0; i < phases.count; ++i)
        phases.scheme.patch_to_points(x, inputs[i], some, ins, in.from(from, i * ins));
      for (Index panel = 0; panel < panels.count(); ++panel) {
        phases.scheme.tile_to_points(dy + panels.first(panel), outputs, some, panels.columns(panel),
                                     errors(panel).from(from, 0));
      }
    });
    const Run all_tiles{0, 0, range.size()};
    // Only a thread that works alone knows that the next block is its own.
    const Range next =
        free_threads() == 1 ? Range{tiles.first + range.end, tiles.first + range.end + block_size} : Range{};
    const Index products = phases.points * panels.count();
    const Fetch next_x(x, inputs.back().new_in(next, tiles.end), products),
        next_dy(dy, outputs.new_in(next, tiles.end), products);
    parallel_for(products, [&](Index task) {
      next_x.part(task);
      next_dy.part(task);
      const Index point = task / panels.count(), panel = task % panels.count();
      float* const c = sums.at(point) + panels.first(panel);
      for (Index phase = 0; phase < phases.count; ++phase) {
        if (!phases.counts_at(phase, point)) continue;  // this sum would reach only a tap that does not exist
        multiply({.a = in.at(point),
                  .b = errors(panel).at(point),
                  .c = c,
                  .rows = std::span(rows).subspan(phase * ins, ins),
                  .runs = {&all_tiles, 1},
                  .columns = panels.columns(panel),
                  .a_step = depth,
                  .finish = {.residual = block > 0 ? c : nullptr}});
      }
    });
  }
}

/// Small weights give each task sums of its own, over its own tiles. Large ones are shared out by point.
inline void weight_grad(const Conv& conv, const float* x, const float* dy, float* dw) {
  const Phases phases{conv};
  const Index ins = conv.in_channels, outs = conv.out_channels, step = point_step(phases.count * ins, outs);
  const Index size = phases.points * step,
              parts = size > 160 * 1024 ? 1 : std::clamp<Index>(phases.tile_count() / 256, 1, 16);
  const Buffer<float> transposed(parts * conv.weights());
  parallel_for(parts, [&](Index part) {
    const Buffer<float> room(size);
    const Points sums{room.data(), step, 0};
    sum_at_points(phases, piece_of(phases.tile_count(), parts, part), x, dy, sums);
    parallel_for(phases.count * ceil_div(ins, 16), [&](Index task) {
      const Index phase = task % phases.count, first = task / phases.count * 16;
      // Each input channel is an "image" of taps.
      phases.scheme.points_to_kernel({sums.values + (phase * ins + first) * outs, step, outs},
                                     phases.kernel(phase, outs), {first, std::min(first + 16, ins)}, outs,
                                     transposed.data() + part * conv.weights(), {});
    });
  });
  if (parts > 1) sum_parts(transposed.data(), parts, conv.weights(), transposed.data());
  transpose_weights(conv, transposed.data(), dw);
}

}  // namespace gestalt::kernels::cpu::winograd
