// examples/assorted.toml in plain CUDA: a thread for each point of a box of n along each loop, inside a halo.
#include <cuda_fp16.h>

#include <cstdint>

namespace {

template <class T>
using In = const T* __restrict__;
template <class T>
using Out = T* __restrict__;

constexpr float scalar = 0.75f;  // every scalar argument

// Declares i, j and k, the fastest first, and the point's offset.
#define POINT(loops, halo)                                                                                  \
  const int row = n + 2 * (halo), i = blockIdx.x * blockDim.x + threadIdx.x;                                \
  const int j = loops > 1 ? blockIdx.y * blockDim.y + threadIdx.y : 0;                                      \
  const int k = loops > 2 ? blockIdx.z * blockDim.z + threadIdx.z : 0;                                      \
  [[maybe_unused]] const int plane = loops > 2 ? row * row : 0;                                             \
  const int at = i + (halo) + (loops > 1 ? row * (j + (halo)) : 0) + (loops > 2 ? plane * (k + (halo)) : 0); \
  if (i >= n || j >= n || k >= n) return

__global__ void axpby(int n, In<double> x, Out<double> y) {
  POINT(1, 0);
  y[at] = scalar * x[at] + scalar * y[at];
}

__global__ void dequantise(int n, In<int16_t> samples, Out<float> values) {
  POINT(1, 0);
  values[at] = scalar * samples[at];
}

__global__ void push(int n, Out<float> x, Out<float> y, Out<float> z, Out<float> vx, Out<float> vy, Out<float> vz) {
  POINT(1, 0);
  const float px = x[at], py = y[at], pz = z[at];
  const float ux = vx[at] - scalar * px, uy = vy[at] - scalar * py, uz = vz[at] - scalar * pz;
  vx[at] = ux, vy[at] = uy, vz[at] = uz;
  x[at] = px + scalar * ux, y[at] = py + scalar * uy, z[at] = pz + scalar * uz;
}

__global__ void options(int n, In<float> spot, In<float> strike, In<float> years, Out<float> call, Out<float> put) {
  POINT(1, 0);
  const float spread = 0.3f * sqrtf(years[at]), discounted = strike[at] * expf(-0.02f * years[at]);
  const float d = logf(spot[at] / discounted) / spread + spread / 2;
  const float value = spot[at] * normcdff(d) - discounted * normcdff(d - spread);
  call[at] = value;
  put[at] = value - spot[at] + discounted;
}

__global__ void filter(int n, In<float> x, Out<float> y) {
  POINT(1, 8);
  float sum = 0;
#pragma unroll
  for (int r = -8; r <= 8; ++r) sum += (9 - abs(r)) / 81.0f * x[at + r];
  y[at] = sum;
}

__global__ void advect(int n, In<int32_t> shift, In<double> x, Out<double> y) {
  POINT(1, 4);
  y[at] = x[at + shift[at]];
}

__global__ void sobel(int n, In<uint8_t> image, Out<int16_t> edges) {
  POINT(2, 1);
  const uint8_t *up = image + at - row, *here = image + at, *down = image + at + row;
  edges[at] = abs(up[1] - up[-1] + 2 * (here[1] - here[-1]) + down[1] - down[-1]) +
              abs(down[-1] - up[-1] + 2 * (down[0] - up[0]) + down[1] - up[1]);
}

__global__ void relax(int n, In<double> u, In<double> f, Out<double> next) {
  POINT(2, 0);
  const bool edge = i == 0 || j == 0 || i == n - 1 || j == n - 1;
  next[at] = edge ? u[at] : (u[at - 1] + u[at + 1] + u[at - row] + u[at + row] - f[at]) / 4;
}

__global__ void add_transposed(int n, In<float> a, In<float> b, Out<float> c) {
  POINT(2, 0);
  c[at] = a[at] + b[j + row * i];
}

__global__ void affine(int n, In<__half> x, In<float> gain, In<float> bias, Out<__half> y) {
  POINT(2, 0);
  y[at] = __float2half(__half2float(x[at]) * gain[i] + bias[j]);
}

__global__ void smooth(int n, In<float> image, Out<float> smoothed) {
  POINT(2, 2);
  constexpr float w[] = {0.0625f, 0.25f, 0.375f, 0.25f, 0.0625f};
  float sum = 0;
#pragma unroll
  for (int q = 0; q < 25; ++q) sum += w[q / 5] * w[q % 5] * image[at + (q / 5 - 2) * row + q % 5 - 2];
  smoothed[at] = sum;
}

__global__ void palette(int n, In<uint8_t> image, In<int32_t> colours, Out<int32_t> painted) {
  POINT(2, 0);
  painted[at] = colours[image[at]];
}

__global__ void grey(int n, In<uint8_t> rgb, Out<uint8_t> luma) {
  POINT(2, 0);
  luma[at] = (77 * rgb[3 * at] + 150 * rgb[3 * at + 1] + 29 * rgb[3 * at + 2]) >> 8;
}

__global__ void divergence(int n, In<double> u, In<double> v, In<double> w, Out<double> d) {
  POINT(3, 1);
  d[at] = u[at + 1] - u[at] + v[at + row] - v[at] + w[at + plane] - w[at];
}

__global__ void curl(int n, In<float> h, Out<float> e) {
  POINT(3, 1);
  const int cube = plane * row;
  const float *hx = h + at, *hy = hx + cube, *hz = hy + cube;
  const float ex = e[at] + scalar * (hz[0] - hz[-row] - hy[0] + hy[-plane]);
  const float ey = e[at + cube] + scalar * (hx[0] - hx[-plane] - hz[0] + hz[-1]);
  const float ez = e[at + 2 * cube] + scalar * (hy[0] - hy[-1] - hx[0] + hx[-row]);
  e[at] = ex, e[at + cube] = ey, e[at + 2 * cube] = ez;
}

__global__ void diffuse(int n, In<float> u, In<float> kappa, Out<float> next) {
  POINT(3, 1);
  const auto flux = [&](int by) { return (kappa[at + by] + kappa[at]) * (u[at + by] - u[at]); };
  next[at] = u[at] + 0.05f * (flux(-plane) + flux(plane) + flux(-row) + flux(row) + flux(-1) + flux(1));
}

__global__ void periodic(int n, In<double> u, Out<double> lap) {
  POINT(3, 0);
  const auto pair = [&](int index, int stride) {
    return u[at + (index == 0 ? n - 1 : -1) * stride] + u[at + (index == n - 1 ? 1 - n : 1) * stride];
  };
  lap[at] = pair(i, 1) + pair(j, row) + pair(k, plane) - 6 * u[at];
}

__global__ void state(int n, In<double> density, In<double> entropy, Out<double> pressure, Out<float> sound) {
  POINT(3, 0);
  const double p = exp(entropy[at]) * pow(density[at], 1.4);
  pressure[at] = p;
  sound[at] = sqrt(1.4 * p / density[at]);
}

// Along x go the five quantities of each cell of a row.
__global__ void conserve(int n, In<double> flux, In<double> volume, Out<double> q) {
  const int x = blockIdx.x * blockDim.x + threadIdx.x, j = blockIdx.y * blockDim.y + threadIdx.y, k = blockIdx.z * blockDim.z + threadIdx.z;
  if (x >= 5 * n || j >= n || k >= n) return;
  const int row = n + 2, first = 1 + row * (j + 1 + row * (k + 1)), at = 5 * first + x;
  q[at] -= (flux[at + 5] - flux[at]) / volume[first + x / 5];
}

// Along x go the three fastest axes.
__global__ void rectify(int n, In<float> x, In<float> scale, In<float> shift, Out<float> y) {
  const int cube = n * n * n, i = blockIdx.x * blockDim.x + threadIdx.x, c = blockIdx.y * blockDim.y + threadIdx.y;
  const int batch = blockIdx.z * blockDim.z + threadIdx.z, at = i + cube * (c + n * batch);
  if (i < cube && c < n && batch < n) y[at] = fmaxf(x[at] * scale[c] - shift[c], 0);
}

template <class... Pointer>
int plain(void (*kernel)(int, Pointer...), int n, dim3 threads, const dim3& block, cudaStream_t queue, void** array) {
  const dim3 grid((threads.x + block.x - 1) / block.x, (threads.y + block.y - 1) / block.y, (threads.z + block.z - 1) / block.z);
  void* parameters[1 + sizeof...(Pointer)] = {&n};
  for (size_t number = 0; number < sizeof...(Pointer); ++number) parameters[1 + number] = &array[number];
  return cudaLaunchKernel(kernel, grid, block, parameters, 0, queue);
}

}  // namespace

#define PEER(name, ...) \
  extern "C" int plain_##name(int n, const dim3& block, cudaStream_t queue, void** array) { return plain(name, n, dim3(__VA_ARGS__), block, queue, array); }

PEER(axpby, n) PEER(dequantise, n) PEER(push, n) PEER(options, n) PEER(filter, n) PEER(advect, n)
PEER(sobel, n, n) PEER(relax, n, n) PEER(add_transposed, n, n) PEER(affine, n, n) PEER(smooth, n, n) PEER(palette, n, n) PEER(grey, n, n)
PEER(divergence, n, n, n) PEER(curl, n, n, n) PEER(diffuse, n, n, n) PEER(periodic, n, n, n) PEER(state, n, n, n)
PEER(conserve, 5 * n, n, n) PEER(rectify, n * n * n, n, n)
