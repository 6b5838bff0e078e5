// Streams, events and their capture. A graph runs its nodes in an order that keeps to its edges and to nothing else.

#include <cuda_runtime.h>

#include <algorithm>
#include <memory>
#include <random>
#include <set>
#include <vector>

// NOLINTBEGIN(readability-identifier-naming): CUDA's names

struct CUgraph_st {
  struct Node {
    std::function<void()> work;
    std::set<std::size_t> after;
  };
  std::vector<Node> nodes;
  std::vector<cudaStream_t> streams;  // that have joined its capture
};

/// The nodes that the next one will follow.
struct CUevent_st {
  cudaGraph_t graph = nullptr;
  std::set<std::size_t> last;
};

struct CUstream_st : CUevent_st {};

void shim::enqueue(cudaStream_t stream, const std::function<void()>& work) {
  if (stream->graph == nullptr) return work();
  stream->graph->nodes.push_back({work, stream->last});
  stream->last = {stream->graph->nodes.size() - 1};
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned /*flags*/) {
  *stream = new CUstream_st;
  return cudaSuccess;
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  return stream->graph == nullptr ? cudaSuccess : cudaErrorStreamCaptureUnsupported;
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, int /*mode*/) {
  if (stream->graph != nullptr) return cudaErrorStreamCaptureUnsupported;
  stream->graph = new CUgraph_st{{}, {stream}};
  return cudaSuccess;
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph) {
  std::unique_ptr<CUgraph_st> captured(stream->graph);
  std::set<std::size_t> joined = stream->last;
  for (std::size_t i = captured->nodes.size(); i-- > 0;) {
    if (joined.contains(i)) joined.insert(captured->nodes[i].after.begin(), captured->nodes[i].after.end());
  }
  for (cudaStream_t each : captured->streams) *each = {};
  if (joined.size() < captured->nodes.size()) return cudaErrorStreamCaptureUnjoined;
  *graph = captured.release();
  return cudaSuccess;
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned /*flags*/) {
  if (stream->graph == nullptr && event->graph != nullptr) (stream->graph = event->graph)->streams.push_back(stream);
  stream->last.insert(event->last.begin(), event->last.end());
  return cudaSuccess;
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned /*flags*/) {
  *event = new CUevent_st;
  return cudaSuccess;
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  *event = *stream;
  return cudaSuccess;
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
  delete event;
  return cudaSuccess;
}

cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t* runnable, cudaGraph_t graph, unsigned long long /*flags*/) {
  *runnable = new CUgraph_st(*graph);
  return cudaSuccess;
}

/// By turns, it takes the newest node that is ready, or any.
cudaError_t cudaGraphLaunch(cudaGraphExec_t runnable, cudaStream_t /*stream*/) {
  static std::mt19937 random(2);
  static bool newest_first = false;
  newest_first = !newest_first;
  const std::vector<CUgraph_st::Node>& nodes = runnable->nodes;
  std::vector<bool> done(nodes.size());
  for (std::size_t turn = 0; turn < nodes.size(); ++turn) {
    std::vector<std::size_t> ready;
    for (std::size_t i = 0; i < nodes.size(); ++i) {
      if (!done[i] && std::ranges::all_of(nodes[i].after, [&](std::size_t other) { return done[other]; }))
        ready.push_back(i);
    }
    const std::size_t next = newest_first ? ready.back() : ready[random() % ready.size()];
    nodes[next].work();
    done[next] = true;
  }
  return cudaSuccess;
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
  delete graph;
  return cudaSuccess;
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t runnable) { return cudaGraphDestroy(runnable); }

// NOLINTEND(readability-identifier-naming)
