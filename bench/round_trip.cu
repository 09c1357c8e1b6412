// Prints the microseconds from a call until its sum is on the host, for a few lengths.
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <vector>

#include "reductions.h"

int main() {
  const std::vector<double> ones(1 << 20, 1.0);
  double *x, *total;
  cudaStream_t stream;
  cudaMalloc(&x, ones.size() * sizeof *x);
  cudaMemcpy(x, ones.data(), ones.size() * sizeof *x, cudaMemcpyHostToDevice);
  cudaMallocHost(&total, sizeof *total);
  cudaStreamCreate(&stream);
  for (const int n : {1000, 100'000}) {
    std::vector<double> times(2001);
    for (double& time : times) {
      *total = 0;
      const auto start = std::chrono::steady_clock::now();
      if (reductions_dot({{0, n}}, {x, {n}}, {x, {n}}, total, stream) != 0 || cudaStreamSynchronize(stream) != cudaSuccess || *total != n) return 1;
      time = std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start).count();
    }
    std::sort(times.begin(), times.end());
    printf("%d,%.2f\n", n, times[times.size() / 2]);
  }
}
