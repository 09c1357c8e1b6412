// Prints the microseconds that one small launch takes, generated and plain, among many on one stream.
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <vector>

#include "heat.h"
#include "policies.h"

int plain_laplace(int n, const double* u, double* lap, double h, cudaStream_t stream);
extern "C" int by_hand_direct(int n, const dim3&, cudaStream_t stream, double** arrays);
extern "C" int by_hand_grid_stride(int n, const dim3&, cudaStream_t stream, double** arrays);

template <class Launch>
double microseconds(const Launch& launch) {
  constexpr int launches = 2000;
  const auto start = std::chrono::steady_clock::now();
  for (int n = 0; n < launches; ++n) {
    if (launch() != 0) exit(EXIT_FAILURE);
  }
  if (cudaDeviceSynchronize() != cudaSuccess) exit(EXIT_FAILURE);
  return std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start).count() / launches;
}

template <class Ours, class Plain>
void compare(const char* name, int n, const Ours& ours, const Plain& plain) {
  constexpr int samples = 21;
  double times[2][samples];
  for (int sample = 0; sample < samples; ++sample) {
    times[0][sample] = microseconds(ours);
    times[1][sample] = microseconds(plain);
  }
  for (double* row : times) std::sort(row, row + samples);
  printf("%s at %d,%.2f,%.2f\n", name, n, times[0][samples / 2], times[1][samples / 2]);
}

int main() {
  std::vector<double> values(34 * 34 * 34);
  for (double& value : values) value = drand48();
  double *u, *v;
  cudaStream_t stream;
  cudaMalloc(&u, values.size() * sizeof *u);
  cudaMalloc(&v, values.size() * sizeof *v);
  cudaMemcpy(u, values.data(), values.size() * sizeof *u, cudaMemcpyHostToDevice);
  cudaStreamCreate(&stream);
  for (const int n : {10, 17, 34}) {
    compare(
        "laplace", n - 2,
        [&] { return heat_laplace({{1, n - 1}, {1, n - 1}, {1, n - 1}}, {u, {n, n, n}}, {v, {n, n, n}}, 0.1, stream); },
        [&] { return plain_laplace(n, u, v, 0.1, stream); });
  }
  constexpr int n = 64;
  double* arrays[] = {u, v};
  compare(
      "direct", n, [&] { return policies_direct({{0, n}, {0, n}}, {u, {n, n}}, {v, {n, n}}, 0.5, stream); },
      [&] { return by_hand_direct(n, {}, stream, arrays); });
  compare(
      "grid_stride", n, [&] { return policies_grid_stride({{0, n}, {0, n}}, {u, {n, n}}, {v, {n, n}}, 0.5, stream); },
      [&] { return by_hand_grid_stride(n, {}, stream, arrays); });
}
