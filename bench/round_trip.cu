// Prints the microseconds from a call until its sum is on the host, for a few lengths, and for a kernel that only stores it.
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <vector>

#include "reductions.h"

__global__ void store(double* total) { *total = 1; }

int main() {
  const std::vector<double> ones(1 << 20, 1.0);
  double *x, *total;
  cudaStream_t stream;
  cudaMalloc(&x, ones.size() * sizeof *x);
  cudaMemcpy(x, ones.data(), ones.size() * sizeof *x, cudaMemcpyHostToDevice);
  cudaMallocHost(&total, sizeof *total);
  cudaStreamCreate(&stream);
  const auto median = [&](int expected, const auto& call) {
    std::vector<double> times(2001);
    for (double& time : times) {
      *total = 0;
      const auto start = std::chrono::steady_clock::now();
      call();
      if (cudaStreamSynchronize(stream) != cudaSuccess || *total != expected) exit(1);
      time = std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start).count();
    }
    std::sort(times.begin(), times.end());
    return times[times.size() / 2];
  };
  printf("a bare store,%.2f\n", median(1, [&] { store<<<1, 1, 0, stream>>>(total); }));
  for (const int n : {1000, 100'000}) {
    printf("%d numbers,%.2f\n", n, median(n, [&] { reductions_dot({{0, n}}, {x, {n}}, {x, {n}}, total, stream); }));
  }
}
