// The workloads with stages in plain CUDA: one thread for each point or column, fused by hand where that is simple.
#include <cstdint>

struct Size {
  int i, j, k;
};

namespace {

struct Point {
  int i = blockIdx.x * blockDim.x + threadIdx.x, j = blockIdx.y * blockDim.y + threadIdx.y, k = blockIdx.z * blockDim.z + threadIdx.z;

  __device__ bool outside(Size n) const { return i >= n.i || j >= n.j || k >= n.k; }
};

template <class T>
__global__ void hdiff(Size n, const T* __restrict__ u, const T* __restrict__ coeff, T* __restrict__ out) {
  const Point p;
  if (p.outside(n)) return;
  const int row = n.i + 4, here = p.i + 2 + row * (p.j + 2 + (n.j + 4) * p.k);
  const auto lap = [&](int at) { return 4 * u[at] - (u[at + 1] + u[at - 1] + u[at + row] + u[at - row]); };
  const auto flux = [&](int at, int step) {
    const T value = lap(at + step) - lap(at);
    return value * (u[at + step] - u[at]) > 0 ? 0 : value;
  };
  out[here] = u[here] - coeff[here] * (flux(here, 1) - flux(here - 1, 1) + flux(here, row) - flux(here - row, row));
}

template <class T>
__global__ void tridiag(Size n, const T* __restrict__ a, const T* __restrict__ b, const T* __restrict__ c,
                        const T* __restrict__ d, T* __restrict__ x, T* __restrict__ upper) {
  const Point p;
  if (p.outside(n)) return;
  const int plane = n.i * n.j;
  int at = p.i + n.i * p.j;
  T above = 0, value = 0;
  for (int k = 0; k < n.k; ++k, at += plane) {
    const T scale = 1 / (b[at] - a[at] * above);
    upper[at] = above = c[at] * scale;
    x[at] = value = (d[at] - a[at] * value) * scale;
  }
  for (at -= 2 * plane; at >= 0; at -= plane) x[at] = value = x[at] - upper[at] * value;
}

template <class T>
__global__ void vadv(Size n, const T* __restrict__ w, const T* __restrict__ u, const T* __restrict__ u_pos,
                     const T* __restrict__ utens, T* __restrict__ stage, T* __restrict__ upper) {
  const Point p;
  if (p.outside(n)) return;
  constexpr T r = 0.15;
  const int plane = n.i * n.j, w_plane = plane + n.j;
  int at = p.i + n.i * p.j, w_at = at + p.j;
  T a = 0, above = 0, value = 0, u_below = 0, u_here = u[at];
  for (int k = 0; k < n.k; ++k, at += plane) {
    w_at += w_plane;
    const T c = k + 1 < n.k ? (w[w_at + 1] + w[w_at]) / 8 : 0, u_above = k + 1 < n.k ? u[at + plane] : 0;
    const T d = r * u_pos[at] + utens[at] + stage[at] - a * (u_below - u_here) - c * (u_above - u_here);
    const T scale = 1 / (r - a - c - a * above);
    upper[at] = above = c * scale;
    stage[at] = value = (d - a * value) * scale;
    a = -c, u_below = u_here, u_here = u_above;
  }
  for (value = 0, at -= plane; at >= 0; at -= plane) {
    value = stage[at] - upper[at] * value;
    stage[at] = r * (value - u_pos[at]);
  }
}

// `n` counts vertices, levels and edges.
template <class T>
__global__ void nabla(Size n, const int* __restrict__ ends, const int* __restrict__ edges, const T* __restrict__ pp,
                      const T* __restrict__ normal, const T* __restrict__ sign, const T* __restrict__ volume, T* __restrict__ gradient) {
  const Point p;
  if (p.outside(n)) return;
  const int v = p.i, k = p.j;
  T x = 0, y = 0;
  for (int side = 0; side < 6; ++side) {
    const int e = edges[v + side * n.i];
    if (e < 0) continue;
    const T mean = (pp[ends[e] + k * n.i] + pp[ends[e + n.k] + k * n.i]) / 2 * sign[v + side * n.i];
    x += mean * normal[e + k * n.k];
    y += mean * normal[e + (k + n.j) * n.k];
  }
  gradient[v + k * n.i] = x / volume[v];
  gradient[v + (k + n.j) * n.i] = y / volume[v];
}

template <int Loops>
__global__ void heat(Size n, const float* __restrict__ u, float* __restrict__ next) {
  const Point p;
  if (p.outside(n)) return;
  const int row = n.i + 2, plane = Loops == 3 ? row * (n.j + 2) : 0, at = p.i + 1 + row * (p.j + 1) + plane * (p.k + 1);
  const float around = u[at - 1] + u[at + 1] + u[at - row] + u[at + row] + (Loops == 3 ? u[at - plane] + u[at + plane] : 0);
  next[at] = (1 - 0.2f * Loops) * u[at] + 0.1f * around;
}

template <class... Array>
int run(void (*kernel)(Size, Array...), Size n, bool columns, const dim3& block, cudaStream_t queue, void** arrays) {
  void* parameters[1 + sizeof...(Array)] = {&n};
  for (size_t number = 0; number < sizeof...(Array); ++number) parameters[1 + number] = arrays + number;
  const dim3 grid((n.i + block.x - 1) / block.x, (n.j + block.y - 1) / block.y, columns ? 1 : (n.k + block.z - 1) / block.z);
  return cudaLaunchKernel(kernel, grid, block, parameters, 0, queue);
}

// The arrays are the input, the output, and two more with the input's edges.
template <int Loops, int Steps>
int steps(Size n, const dim3& block, cudaStream_t queue, void** arrays) {
  int status = 0;
  for (int step = 0; step < Steps && status == 0; ++step) {
    void* pair[] = {arrays[step == 0 ? 0 : 2 + step % 2], arrays[step == Steps - 1 ? 1 : 3 - step % 2]};
    status = run(heat<Loops>, n, false, block, queue, pair);
  }
  return status;
}

}  // namespace

#define PEER(name, call) \
  extern "C" int name(const Size& n, const dim3& block, cudaStream_t queue, void** arrays) { return call; }
#define BOTH(kernel, columns)                                                     \
  PEER(kernel##_f32, run(kernel<float>, n, columns, block, queue, arrays)) \
  PEER(kernel##_f64, run(kernel<double>, n, columns, block, queue, arrays))

BOTH(hdiff, false)
BOTH(tridiag, true)
BOTH(vadv, true)
BOTH(nabla, true)
PEER(heat2d_x8_f32, (steps<2, 8>(n, block, queue, arrays)))
PEER(heat3d_x4_f32, (steps<3, 4>(n, block, queue, arrays)))
