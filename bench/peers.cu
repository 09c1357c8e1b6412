// The peers that are CUDA C++: a plain kernel with one thread for each point, and CUB.
// Every function has one signature, so that the benchmark can call any of them with its arrays in order.
#include <cub/device/device_transform.cuh>

#include <cstdint>

namespace {

struct Triad {
  __device__ double operator()(double b, double c) const { return b + 0.5 * c; }
};
struct Scale {
  __device__ float operator()(float b) const { return 0.5f * b; }
};
struct Blend {
  __device__ uint8_t operator()(uint8_t b, uint8_t c) const { return (b + c + 1) >> 1; }
};

template <class Formula, class T, class... In>
__global__ void stream(int n, T* __restrict__ a, const In* __restrict__ ... in) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) a[i] = Formula{}(in[i]...);
}

template <class Formula, class T, class... In>
int plain_stream(int n, const dim3& block, cudaStream_t queue, T* a, In*... in) {
  stream<Formula, T, In...><<<(n + block.x - 1) / block.x, block.x, 0, queue>>>(n, a, in...);
  return cudaGetLastError();
}

template <class Formula, class T, class... In>
int cub_stream(int n, const dim3&, cudaStream_t queue, T* a, In*... in) {
  return cub::DeviceTransform::Transform(cuda::std::make_tuple(in...), a, n, Formula{}, queue);
}

// The offset of this thread's point among the n^3 inside a halo, or -1.
__device__ int interior(int n, int halo) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  const int j = blockIdx.y * blockDim.y + threadIdx.y;
  const int k = blockIdx.z * blockDim.z + threadIdx.z;
  const int row = n + 2 * halo;
  return i < n && j < n && k < n ? i + halo + row * (j + halo + row * (k + halo)) : -1;
}

template <class T>
__global__ void star7(int n, const T* __restrict__ u, T* __restrict__ v) {
  const int at = interior(n, 1), row = n + 2, plane = row * row;
  if (at < 0) return;
  v[at] = T(0.4) * u[at] + T(0.1) * (u[at - 1] + u[at + 1] + u[at - row] + u[at + row] + u[at - plane] + u[at + plane]);
}

template <class T>
__global__ void box27(int n, const T* __restrict__ u, T* __restrict__ v) {
  const int at = interior(n, 1), row = n + 2, plane = row * row;
  if (at < 0) return;
  T sum = 0;
#pragma unroll
  for (int q = 0; q < 27; ++q) sum += T(0.01 * (q + 1)) * u[at + (q % 3 - 1) + (q / 3 % 3 - 1) * row + (q / 9 - 1) * plane];
  v[at] = sum;
}

__global__ void wave25(int n, const float* __restrict__ u, const float* __restrict__ prev,
                       const float* __restrict__ speed, float* __restrict__ next) {
  constexpr float c[] = {-205.f / 72, 8.f / 5, -1.f / 5, 8.f / 315, -1.f / 560};
  const int at = interior(n, 4), row = n + 8, plane = row * row;
  if (at < 0) return;
  float lap = 3 * c[0] * u[at];
#pragma unroll
  for (int r = 1; r <= 4; ++r) {
    lap += c[r] * (u[at - r] + u[at + r] + u[at - r * row] + u[at + r * row] + u[at - r * plane] + u[at + r * plane]);
  }
  next[at] = 2 * u[at] - prev[at] + speed[at] * lap;
}

template <class Kernel, class... Array>
int plain_cube(Kernel kernel, int n, const dim3& block, cudaStream_t queue, Array... arrays) {
  const dim3 grid((n + block.x - 1) / block.x, (n + block.y - 1) / block.y, (n + block.z - 1) / block.z);
  kernel<<<grid, block, 0, queue>>>(n, arrays...);
  return cudaGetLastError();
}

}  // namespace

#define PEER(name, T, call) \
  extern "C" int name(int n, const dim3& block, cudaStream_t queue, T** array) { return call; }

PEER(plain_triad_f64, double, plain_stream<Triad>(n, block, queue, array[0], array[1], array[2]))
PEER(plain_scale_f32, float, plain_stream<Scale>(n, block, queue, array[0], array[1]))
PEER(plain_blend_u8, uint8_t, plain_stream<Blend>(n, block, queue, array[0], array[1], array[2]))
PEER(cub_triad_f64, double, cub_stream<Triad>(n, block, queue, array[0], array[1], array[2]))
PEER(cub_scale_f32, float, cub_stream<Scale>(n, block, queue, array[0], array[1]))
PEER(cub_blend_u8, uint8_t, cub_stream<Blend>(n, block, queue, array[0], array[1], array[2]))
PEER(plain_star7_f64, double, plain_cube(star7<double>, n, block, queue, array[0], array[1]))
PEER(plain_star7_f32, float, plain_cube(star7<float>, n, block, queue, array[0], array[1]))
PEER(plain_box27_f64, double, plain_cube(box27<double>, n, block, queue, array[0], array[1]))
PEER(plain_box27_f32, float, plain_cube(box27<float>, n, block, queue, array[0], array[1]))
PEER(plain_wave25_f32, float, plain_cube(wave25, n, block, queue, array[0], array[1], array[2], array[3]))
