// Prints the microseconds that one small launch takes, generated and plain, among many on one stream.
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <vector>

#include "heat.h"

int plain_laplace(int n, const double* u, double* lap, double h, cudaStream_t stream);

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

int main(int, char** argv) {
  constexpr int samples = 21;
  const int n = atoi(argv[1]);
  std::vector<double> values(n * n * n), ours, plain;
  for (double& value : values) value = drand48();
  double *u, *lap;
  cudaStream_t stream;
  cudaMalloc(&u, values.size() * sizeof *u);
  cudaMalloc(&lap, values.size() * sizeof *lap);
  cudaMemcpy(u, values.data(), values.size() * sizeof *u, cudaMemcpyHostToDevice);
  cudaStreamCreate(&stream);
  for (int sample = 0; sample < samples; ++sample) {
    ours.push_back(microseconds([&] {
      return heat_laplace({{1, n - 1}, {1, n - 1}, {1, n - 1}}, {u, {n, n, n}}, {lap, {n, n, n}}, 0.1, stream);
    }));
    plain.push_back(microseconds([&] { return plain_laplace(n, u, lap, 0.1, stream); }));
  }
  std::sort(ours.begin(), ours.end());
  std::sort(plain.begin(), plain.end());
  printf("%f %f\n", ours[samples / 2], plain[samples / 2]);
}
