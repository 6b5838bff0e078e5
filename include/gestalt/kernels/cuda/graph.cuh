#pragma once

// Turns a tape into a CUDA graph. A task waits only for those that touch its arrays, so weight gradients, optimiser
// steps and shortcuts run beside the main path.

#include <gestalt/kernels/cuda/queue.cuh>

#include <array>
#include <map>
#include <set>

namespace gestalt::kernels::cuda {

/// For each task, the earlier ones that must end before it starts.
inline std::vector<std::set<int>> dependencies(const std::vector<Task>& tasks) {
  struct History {
    std::vector<int> writer, readers;  // the last writer if any, and the readers since
  };
  std::map<const void*, History> arrays;
  std::vector<std::set<int>> all(tasks.size());
  for (int i = 0; i < std::ssize(tasks); ++i) {
    for (const Use& use : tasks[i].uses) {
      if (use.array == nullptr) continue;
      History& history = arrays[use.array];
      all[i].insert(history.writer.begin(), history.writer.end());
      if (use.written) {
        all[i].insert(history.readers.begin(), history.readers.end());
        history = {{i}, {}};
      } else {
        history.readers.push_back(i);
      }
    }
    all[i].erase(i);
  }
  return all;
}

/// CUDA captures a graph from streams that wait for each other's events. Each stream is a lane of tasks.
class Capture {
 public:
  static constexpr int most_lanes = 8;

  explicit Capture(const std::vector<Task>& tasks) : tasks_(tasks), lane_of_(tasks.size()) {}
  Capture(const Capture&) = delete;
  Capture& operator=(const Capture&) = delete;
  ~Capture() {
    for (cudaEvent_t event : events_) queue().remember(cudaEventDestroy(event));
  }

  cudaGraph_t make_graph() {
    cudaGraph_t graph = nullptr;
    check(cudaStreamBeginCapture(stream(0), cudaStreamCaptureModeRelaxed), "start a graph");
    try {
      add_tasks();
    } catch (...) {
      if (cudaStreamEndCapture(stream(0), &graph) == cudaSuccess) cudaGraphDestroy(graph);
      cudaGetLastError();  // the first failure is the one to report
      throw;
    }
    check(cudaStreamEndCapture(stream(0), &graph), "end a graph");
    return graph;
  }

 private:
  struct Lane {
    int last = -1;                     // task
    std::array<int, most_lanes> seen;  // of each lane, the last task that is known to be done

    Lane() { seen.fill(-1); }
  };

  static std::vector<int> latest_first(const std::set<int>& tasks) { return {tasks.rbegin(), tasks.rend()}; }

  static cudaStream_t stream(int lane) {
    static std::array<cudaStream_t, most_lanes> streams{};
    if (streams[lane] == nullptr)
      check(cudaStreamCreateWithFlags(&streams[lane], cudaStreamNonBlocking), "make a stream");
    return streams[lane];
  }

  cudaEvent_t mark(int lane) {
    cudaEvent_t event = nullptr;
    check(cudaEventCreateWithFlags(&event, cudaEventDisableTiming), "make an event");
    events_.push_back(event);
    check(cudaEventRecord(event, stream(lane)), "record an event");
    return event;
  }

  static void wait(int lane, cudaEvent_t event) {
    check(cudaStreamWaitEvent(stream(lane), event, 0), "join two streams");
  }

  /// The lane that ends with the latest task that this one needs anyway, or else the one that has rested longest.
  int choose_lane(const std::set<int>& needs) const {
    for (const int need : latest_first(needs)) {
      if (lanes_[lane_of_[need]].last == need) return lane_of_[need];
    }
    return static_cast<int>(std::ranges::min_element(lanes_, {}, &Lane::last) - lanes_.begin());
  }

  void add_tasks() {
    cudaEvent_t start = mark(0);
    std::vector<cudaEvent_t> done;
    std::vector<Lane> after;  // each task's lane, as the task left it
    for (int i = 0; const std::set<int>& needs : dependencies(tasks_)) {
      const int own = lane_of_[i] = choose_lane(needs);
      Lane& lane = lanes_[own];
      if (lane.last < 0 && own > 0) wait(own, start);
      for (const int need : latest_first(needs)) {
        if (lane.seen[lane_of_[need]] >= need) continue;
        wait(own, done[need]);
        for (int other = 0; other < most_lanes; ++other)
          lane.seen[other] = std::max(lane.seen[other], after[need].seen[other]);
      }
      tasks_[i].run(stream(own), tasks_[i].ending);
      lane.last = lane.seen[own] = i++;
      done.push_back(mark(own));
      after.push_back(lane);
    }
    for (int lane = 1; lane < most_lanes; ++lane) {
      if (lanes_[lane].last >= 0) wait(0, done[lanes_[lane].last]);
    }
  }

  const std::vector<Task>& tasks_;
  std::vector<int> lane_of_;
  std::array<Lane, most_lanes> lanes_;
  std::vector<cudaEvent_t> events_;
};

class Graph {
 public:
  explicit Graph(const std::function<void()>& step) {
    Tape tape;
    Queue::tape() = &tape;
    try {
      step();
    } catch (...) {
      Queue::tape() = nullptr;
      throw;
    }
    Queue::tape() = nullptr;
    memory_ = std::move(tape.memory);
    queue().with_stream([&](cudaStream_t) {
      cudaGraph_t graph = Capture(tape.tasks).make_graph();
      const cudaError_t status = cudaGraphInstantiateWithFlags(&runnable_, graph, 0);
      check(cudaGraphDestroy(graph), "free a graph");
      check(status, "prepare a graph");
    });
  }

  Graph(const Graph&) = delete;
  Graph& operator=(const Graph&) = delete;
  ~Graph() { queue().remember(cudaGraphExecDestroy(runnable_)); }  // CUDA lets a running one finish

  void launch() const {
    queue().with_stream([&](cudaStream_t stream) { check(cudaGraphLaunch(runnable_, stream), "launch a graph"); });
  }

 private:
  std::vector<CardMemory> memory_;
  cudaGraphExec_t runnable_ = nullptr;
};

}  // namespace gestalt::kernels::cuda
