// examples/apps/wave.cpp with its step written by hand: a thread for each point.
#define STEP_BY_HAND
#include "../../examples/apps/wave.cpp"

__global__ void leapfrog(int n, const float* __restrict__ u, float* __restrict__ other, const float* __restrict__ taper, float courant) {
  // Threads start at the row's first element, not at the first that changes, so that warps are aligned.
  const int i = blockIdx.x * blockDim.x + threadIdx.x, j = 1 + blockIdx.y * blockDim.y + threadIdx.y, k = 1 + blockIdx.z;
  if (i < 1 || i >= n - 1 || j >= n - 1) return;
  const int at = (k * n + j) * n + i;
  const float around = u[at - 1] + u[at + 1] + u[at - n] + u[at + n] + u[at - n * n] + u[at + n * n];
  const float kept = taper[i] * taper[j] * taper[k];
  other[at] = kept * (2 * u[at] + courant * courant * (around - 6 * u[at]) - kept * other[at]);
}

const char* step(int n, const Field& u, const Field& other, const float* taper, float courant) {
  float *from = u.data.address, *to = other.data.address;
  void* parameters[] = {&n, &from, &to, &taper, &courant};
  app::must(cudaLaunchKernel(leapfrog, dim3((n + 62) / 64, (n + 1) / 4, n - 2), dim3(64, 4), parameters, 0, nullptr));
  return "by hand";
}
