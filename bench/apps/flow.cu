// examples/apps/flow.cpp with its step written by hand: a thread for each cell.
#define STEP_BY_HAND
#include "../../examples/apps/flow.cpp"

__global__ void stream_and_collide(int n, const float* __restrict__ f, float* __restrict__ next, float omega) {
  constexpr int cx[19] = {0, 1, -1, 0, 0, 0, 0, 1, -1, 1, -1, 1, -1, 1, -1, 0, 0, 0, 0};
  constexpr int cy[19] = {0, 0, 0, 1, -1, 0, 0, 1, -1, -1, 1, 0, 0, 0, 0, 1, -1, 1, -1};
  constexpr int cz[19] = {0, 0, 0, 0, 0, 1, -1, 0, 0, 0, 0, 1, -1, -1, 1, 1, -1, -1, 1};
  const int i = blockIdx.x * blockDim.x + threadIdx.x, j = blockIdx.y * blockDim.y + threadIdx.y, k = blockIdx.z;
  if (i >= n || j >= n) return;
  const int cells = n * n * n;
  const int is[3] = {i == 0 ? n - 1 : i - 1, i, i == n - 1 ? 0 : i + 1};
  const int js[3] = {j == 0 ? n - 1 : j - 1, j, j == n - 1 ? 0 : j + 1};
  const int ks[3] = {k == 0 ? n - 1 : k - 1, k, k == n - 1 ? 0 : k + 1};

  float arrived[19], density = 0, ux = 0, uy = 0, uz = 0;
#pragma unroll
  for (int q = 0; q < 19; ++q) {
    arrived[q] = f[q * cells + (ks[1 - cz[q]] * n + js[1 - cy[q]]) * n + is[1 - cx[q]]];
    density += arrived[q];
    ux += cx[q] * arrived[q];
    uy += cy[q] * arrived[q];
    uz += cz[q] * arrived[q];
  }
  const float volume = 1 / density;
  ux *= volume, uy *= volume, uz *= volume;
#pragma unroll
  for (int q = 0; q < 19; ++q) {
    const float weight = q == 0 ? 1.f / 3 : q < 7 ? 1.f / 18 : 1.f / 36;
    const float along = 3 * (cx[q] * ux + cy[q] * uy + cz[q] * uz);
    const float equilibrium = weight * density * (1 + along + along * along / 2 - 1.5f * (ux * ux + uy * uy + uz * uz));
    next[q * cells + (k * n + j) * n + i] = arrived[q] + omega * (equilibrium - arrived[q]);
  }
}

const char* step(int n, const Lattice& f, const Lattice& next, float omega) {
  float *from = f.data.address, *to = next.data.address;
  void* parameters[] = {&n, &from, &to, &omega};
  app::must(cudaLaunchKernel(stream_and_collide, dim3((n + 63) / 64, (n + 3) / 4, n), dim3(64, 4), parameters, 0, nullptr));
  return "by hand";
}
