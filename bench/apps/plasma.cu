// examples/apps/plasma.cpp with its step written by hand: a thread for each particle, and then for each edge.
#define STEP_BY_HAND
#include "../../examples/apps/plasma.cpp"

static __device__ int wrap(int at, int n) { return at < 0 ? at + n : at >= n ? at - n : at; }

static __device__ void deposit(double* current, int n, int i, int j, double a0, double b0, double a1, double b1) {
  atomicAdd(&current[j * n + i], (a1 - a0) * (1 - (b0 + b1) / 2));
  atomicAdd(&current[wrap(j + 1, n) * n + i], (a1 - a0) * (b0 + b1) / 2);
  atomicAdd(&current[(n + j) * n + i], (b1 - b0) * (1 - (a0 + a1) / 2));
  atomicAdd(&current[(n + j) * n + wrap(i + 1, n)], (b1 - b0) * (a0 + a1) / 2);
}

__global__ void push(int particles, int n, double* __restrict__ x, double* __restrict__ y, double* __restrict__ vx,
                     double* __restrict__ vy, const double* __restrict__ field, double* __restrict__ current) {
  const int p = blockIdx.x * blockDim.x + threadIdx.x;
  if (p >= particles) return;
  const double x0 = x[p], y0 = y[p];
  const int i = int(x0), j = int(y0);
  const double a = x0 - i, b = y0 - j;
  const double x1 = x0 + (vx[p] += (1 - b) * field[j * n + i] + b * field[wrap(j + 1, n) * n + i]);
  const double y1 = y0 + (vy[p] += (1 - a) * field[(n + j) * n + i] + a * field[(n + j) * n + wrap(i + 1, n)]);

  const double xm = fmin(fmax(x1, double(i)), i + 1.0), ym = fmin(fmax(y1, double(j)), j + 1.0);
  deposit(current, n, i, j, a, b, xm - i, ym - j);
  const int i1 = int(floor(x1)), j1 = int(floor(y1));
  if (i1 != i || j1 != j) deposit(current, n, wrap(i1, n), wrap(j1, n), xm - i1, ym - j1, x1 - i1, y1 - j1);

  const double x2 = x1 < 0 ? x1 + n : x1, y2 = y1 < 0 ? y1 + n : y1;
  x[p] = x2 >= n ? x2 - n : x2;
  y[p] = y2 >= n ? y2 - n : y2;
}

__global__ void ampere(int edges, double* __restrict__ field, double* __restrict__ current, double charge) {
  const int at = blockIdx.x * blockDim.x + threadIdx.x;
  if (at >= edges) return;
  field[at] -= charge * current[at];
  current[at] = 0;
}

const char* step(const Plasma& s) {
  constexpr int threads = 256;
  int particles = s.particles, n = s.n, edges = 2 * n * n;
  double *x = s.x.data.address, *y = s.y.data.address, *vx = s.vx.data.address, *vy = s.vy.data.address, *field = s.field.data.address, *current = s.current.data.address;
  double charge = s.charge;
  void* of_push[] = {&particles, &n, &x, &y, &vx, &vy, &field, &current};
  app::must(cudaLaunchKernel(push, dim3((particles + threads - 1) / threads), dim3(threads), of_push, 0, nullptr));
  void* of_ampere[] = {&edges, &field, &current, &charge};
  app::must(cudaLaunchKernel(ampere, dim3((edges + threads - 1) / threads), dim3(threads), of_ampere, 0, nullptr));
  return "by hand";
}
