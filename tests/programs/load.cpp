// Runs the scenes that its arguments name, with the kernels of load.toml.
#include <cuda_runtime.h>

#include <cstdio>
#include <cstdlib>
#include <map>
#include <string>
#include <thread>
#include <vector>

#include "load.h"

#define EXPECT(truth) ((truth) ? void() : (fprintf(stderr, "line %d: %s\n%s\n", __LINE__, #truth, load_last_error()), _Exit(1)))

// All three kernels in a row, on a stream and on numbers of its own.
struct Job {
  explicit Job(int seed) : n(9'000 + 333 * seed) {
    std::vector<int64_t> values(n + 1);
    for (int i = 0; i <= n; ++i) values[i] = (i * 7919 + seed) % 1000;
    for (int64_t i = 0, prefix = 0; i < n; ++i) expected += prefix += 2 * (values[i] + values[i + 1]);
    EXPECT(!cudaStreamCreate(&stream) && !cudaMalloc(&x, (3 * n + 2) * sizeof *x));
    y = x + n + 1, sums = y + n, total = sums + n;
    EXPECT(!cudaMemcpyAsync(x, values.data(), (n + 1) * sizeof *x, cudaMemcpyHostToDevice, stream) && !cudaStreamSynchronize(stream));
    const std::vector<load_add_up_patch_t> halves{{{{0, n / 2}}, {sums, {n}}}, {{{n / 2, n}}, {sums, {n}}}};
    EXPECT(!load_add_up_plan(&plan, halves));
  }

  ~Job() {
    load_add_up_free(plan);
    EXPECT(!cudaFree(x) && !cudaStreamDestroy(stream));
  }

  void enqueue() const {
    EXPECT(!cudaMemsetAsync(y, 0xff, (2 * n + 1) * sizeof *y, stream));
    EXPECT(!load_pairs({{0, n}}, {x, {n + 1}}, {y, {n}}, stream));
    EXPECT(!load_cumulate({{0, n}}, {y, {n}}, {sums, {n}}, stream));
    EXPECT(!load_add_up_run(plan, total, stream));
  }

  void check() const {
    int64_t found = 0;
    EXPECT(!cudaMemcpyAsync(&found, total, sizeof found, cudaMemcpyDeviceToHost, stream) && !cudaStreamSynchronize(stream));
    EXPECT(found == expected);
  }

  void run() const { enqueue(), check(); }

  const int n;
  int64_t *x, *y, *sums, *total, expected = 0;
  cudaStream_t stream;
  load_add_up_plan_t* plan;
};

template <class Work>
static void in_threads(const Work& work) {
  std::vector<std::thread> threads;
  for (int number = 0; number < 16; ++number) threads.emplace_back(work, number);
  for (std::thread& thread : threads) thread.join();
}

static void threads() {
  in_threads([](int number) {
    const Job job(number);
    for (int round = 0; round < ROUNDS; ++round) {
      if (number % 2) EXPECT(load_pairs({{0, job.n}}, {job.x, {number}}, {job.y, {job.n}}, job.stream) == LOAD_OUT_OF_BOUNDS);
      EXPECT((*load_last_error() != 0) == number % 2);
      job.run();
    }
  });
}

// The view is far longer than its memory, which a call that fails never touches.
static void no_memory() {
  const Job job(0);
  job.run();
  const int64_t n = int64_t{1} << 42;
  int64_t* const nowhere = job.x + 2 * n;
  EXPECT(load_pairs({{0, n}}, {nowhere, {n + 1}}, {job.total, {n}}, job.stream) == LOAD_RUNTIME_ERROR);
  EXPECT(std::string(load_last_error()).find("scratch memory") != std::string::npos);
  job.check();
  job.run();
}

static void devices() {
  int count = 0;
  EXPECT(!cudaGetDeviceCount(&count));
  for (int turn = 0; turn < 2 * count; ++turn) {
    EXPECT(!cudaSetDevice(turn % count));
    Job(turn).run();
  }
}

#ifndef CODEGEN_HOST_BACKEND
template <class Meanwhile>
static void replay(const Job& job, cudaStreamCaptureMode mode, const Meanwhile& meanwhile) {
  cudaGraph_t graph;
  cudaGraphExec_t ready;
  EXPECT(!cudaStreamBeginCapture(job.stream, mode));
  job.enqueue();
  meanwhile();
  EXPECT(!cudaStreamEndCapture(job.stream, &graph) && !cudaGraphInstantiate(&ready, graph, 0));
  for (int round = 0; round < ROUNDS; ++round) {
    EXPECT(!cudaGraphLaunch(ready, job.stream));
    job.check();
  }
  EXPECT(!cudaGraphExecDestroy(ready) && !cudaGraphDestroy(graph));
}

// The strictest capture, in which another thread calls too.
static void capture() {
  const Job captured(0), other(1);
  replay(captured, cudaStreamCaptureModeGlobal, [&] { std::thread([&] { other.enqueue(); }).join(); });
  other.check();
}

static void graphs() {
  std::map<int, const Job> jobs;
  for (int number = 0; number < 16; ++number) jobs.emplace(number, number);
  in_threads([&](int number) { replay(jobs.at(number), cudaStreamCaptureModeThreadLocal, [] {}); });
}

static void pending_error() {
  EXPECT(cudaSetDevice(1 << 20) == cudaErrorInvalidDevice);
  Job(0).run();
  EXPECT(cudaGetLastError() == cudaErrorInvalidDevice);
}

static void reset() {
  Job(0).run();
  EXPECT(!cudaDeviceReset());
  Job(1).run();
}
#endif

int main(int argc, char** argv) {
  const std::map<std::string, void (*)()> scenes{
      {"threads", threads}, {"no_memory", no_memory}, {"devices", devices},
#ifndef CODEGEN_HOST_BACKEND
      {"capture", capture}, {"graphs", graphs}, {"pending_error", pending_error}, {"reset", reset},
#endif
  };
  for (int at = 1; at < argc; ++at) scenes.at(argv[at])();
  puts("ok");
}
