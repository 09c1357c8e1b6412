// Calls the kernel of heat.toml. The Laplacian of i^2 + j^2 + k^2 is 6 everywhere.
#ifdef __HIPCC__
#include <hip/hip_runtime.h>
#define cudaMallocManaged hipMallocManaged
#define cudaDeviceSynchronize hipDeviceSynchronize
#else
#include <cuda_runtime.h>
#endif

#include <cstdio>

#include "heat.h"

int main() {
  const int n = 100;
  double *u, *lap;
  if (cudaMallocManaged(&u, n * n * n * sizeof *u) || cudaMallocManaged(&lap, n * n * n * sizeof *lap)) return 1;
  for (int k = 0; k < n; ++k)
    for (int j = 0; j < n; ++j)
      for (int i = 0; i < n; ++i) u[i + n * (j + n * k)] = i * i + j * j + k * k;

  const int status = heat_laplace({{1, n - 1}, {1, n - 1}, {1, n - 1}}, {u, {n, n, n}}, {lap, {n, n, n}}, 1.0, nullptr);
  if (status != 0) return puts(heat_last_error()), 1;
  if (cudaDeviceSynchronize()) return 1;

  const double centre = lap[n / 2 * (1 + n + n * n)];
  printf("Laplacian at the centre: %g (variant %s)\n", centre, heat_last_variant());
  return centre != 6;
}
