// Solves Poisson's equation on a cube with the kernels of conjugate.toml. Its argument is the cube's edge.
#ifdef __HIPCC__
#include <hip/hip_runtime.h>
#define GPU(name) hip##name
#else
#include <cuda_runtime.h>
#define GPU(name) cuda##name
#endif

#include <chrono>
#include <cmath>
#include <cstdio>
#include <cstdlib>

#include "conjugate.h"

static void must(GPU(Error_t) error) {
  if (error != GPU(Success)) puts(GPU(GetErrorString)(error)), exit(EXIT_FAILURE);
}

static void must(int status) {
  if (status != CONJUGATE_OK) puts(conjugate_last_error()), exit(EXIT_FAILURE);
}

static double* zeros(size_t count) {
  double* data;
  must(GPU(Malloc)(&data, count * sizeof *data));
  must(GPU(Memset)(data, 0, count * sizeof *data));
  return data;
}

int main(int argc, char** argv) {
  constexpr int per_graph = 10, most_iterations = 10'000;  // an even number, since two residuals take turns
  constexpr double tolerance = 1e-10;
  const int n = argc > 1 ? atoi(argv[1]) : 128;
  if (n < 3 || n > 2048) return puts("give an edge of 3 to 2048 points"), EXIT_FAILURE;

  const conjugate_box_t<3> box{{1, n - 1}, {1, n - 1}, {1, n - 1}};
  const auto field = [&] { return conjugate_view_t<double, 3>{zeros(size_t{1} * n * n * n), {n, n, n}}; };
  const auto x = field(), r = field(), p = field(), q = field();
  double *const rr = zeros(4), *const pq = rr + 2, *const worst = rr + 3;
  GPU(Stream_t) stream;
  must(GPU(StreamCreate)(&stream));
  const auto fetch = [&](const double* scalar) {
    double value;
    must(GPU(MemcpyAsync)(&value, scalar, sizeof value, GPU(MemcpyDeviceToHost), stream));
    must(GPU(StreamSynchronize)(stream));
    return value;
  };

  const auto iterate = [&] {
    for (int step = 0; step < per_graph; ++step) {
      double *const now = rr + step % 2, *const next = rr + 1 - step % 2;
      must(conjugate_apply(box, p, q, pq, stream));
      must(conjugate_descend(box, now, pq, q, r, next, stream));
      must(conjugate_turn(box, now, pq, next, r, p, x, stream));
    }
  };
#ifdef CODEGEN_HOST_BACKEND  // which has no graphs
  const auto run = iterate;
#else
  GPU(Graph_t) graph;
  GPU(GraphExec_t) ready;
  must(GPU(StreamBeginCapture)(stream, GPU(StreamCaptureModeGlobal)));
  iterate();
  must(GPU(StreamEndCapture)(stream, &graph));
  must(GPU(GraphInstantiateWithFlags)(&ready, graph, 0));
  const auto run = [&] { must(GPU(GraphLaunch)(ready, stream)); };
#endif

  must(conjugate_start(box, x, r, p, rr, stream));
  const double first = fetch(rr);
  const auto start = std::chrono::steady_clock::now();
  int iterations = 0;
  for (; iterations < most_iterations && sqrt(fetch(rr) / first) > tolerance; iterations += per_graph) run();
  const std::chrono::duration<double, std::micro> taken = std::chrono::steady_clock::now() - start;

  must(conjugate_error(box, x, worst, stream));
  printf("%d iterations of %.1f us, relative error %.1e\n", iterations, taken.count() / iterations, fetch(worst));
  return fetch(worst) < 1e-6 ? EXIT_SUCCESS : EXIT_FAILURE;
}
