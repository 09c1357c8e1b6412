// examples/heat.toml as it would be written by hand: the yardstick for compile time and launch time.
#include <cuda_runtime.h>

__global__ void laplace(int n, const double* __restrict__ u, double* __restrict__ lap, double h) {
  const int i = 1 + blockIdx.x * blockDim.x + threadIdx.x, j = 1 + blockIdx.y * blockDim.y + threadIdx.y;
  const int k = 1 + blockIdx.z, at = i + n * (j + n * k);
  if (i >= n - 1 || j >= n - 1) return;
  lap[at] = (u[at - 1] + u[at + 1] + u[at - n] + u[at + n] + u[at - n * n] + u[at + n * n] - 6 * u[at]) / (h * h);
}

int plain_laplace(int n, const double* u, double* lap, double h, cudaStream_t stream) {
  const dim3 block(32, 8), grid((n - 2 + block.x - 1) / block.x, (n - 2 + block.y - 1) / block.y, n - 2);
  laplace<<<grid, block, 0, stream>>>(n, u, lap, h);
  return cudaGetLastError();
}
