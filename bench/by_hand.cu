// examples/policies.toml and examples/teams.toml as they would be written by hand, with the same mappings.
// Every array has n elements along each axis that the spec leaves open.
#include <algorithm>

#define KERNEL(name, threads) __global__ void __launch_bounds__(threads) name(int n, const double* __restrict__ x, double* __restrict__ y)
#define POINT y[i + n * j] = 0.5 * x[i + n * j]

namespace {

KERNEL(direct, 256) {
  const int i = blockIdx.x * 128 + threadIdx.x, j = blockIdx.y * 2 + threadIdx.y;
  if (i < n && j < n) POINT;
}

KERNEL(unchecked, 128) {
  const int i = blockIdx.x * 32 + threadIdx.x, j = blockIdx.y * 4 + threadIdx.y;
  POINT;
}

KERNEL(grid_stride, 256) {
  for (int j = blockIdx.y; j < n; j += gridDim.y)
    for (int i = blockIdx.x * 256 + threadIdx.x; i < n; i += gridDim.x * 256) POINT;
}

KERNEL(rows, 256) {
  for (int j = blockIdx.x, i = threadIdx.x; i < n; i += 256) POINT;
}

KERNEL(tiles, 256) {
  const int i = blockIdx.x * 64 + threadIdx.x, end = min(n, int(blockIdx.y + 1) * 16);
  if (i >= n) return;
  for (int j = blockIdx.y * 16 + threadIdx.y; j < end; j += 4) POINT;
}

KERNEL(one_row, 1024) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x, j = blockIdx.y;
  if (i < n) POINT;
}

KERNEL(flattened, 256) {
  for (int j = blockIdx.x, i = threadIdx.x + 32 * threadIdx.y; i < n; i += 256) POINT;
}

KERNEL(warps, 128) {
  const int j = blockIdx.x * 4 + threadIdx.x / 32;
  if (j >= n) return;
  for (int i = threadIdx.x % 32; i < n; i += 32) POINT;
}

KERNEL(masked, 256) {
  const int j = blockIdx.x * 4 + (threadIdx.x >> 6);
  if (j >= n) return;
  for (int i = threadIdx.x & 63; i < n; i += 64) POINT;
}

KERNEL(sequential, 256) {
  const int i = blockIdx.x * 256 + threadIdx.x, end = min(n, int(blockIdx.y + 1) * 8);
  if (i >= n) return;
  for (int j = blockIdx.y * 8; j < end; ++j) POINT;
}

__global__ void __launch_bounds__(128) transpose(int n, const float* __restrict__ a, float* __restrict__ b) {
  __shared__ float staged[32][33];
  const int i = blockIdx.y * 32, j = blockIdx.x * 32, x = threadIdx.x;
#pragma unroll
  for (int step = 0; step < 32; step += 4) {
    const int y = threadIdx.y + step;
    if (i + x < n && j + y < n) staged[y][x] = a[i + x + n * (j + y)];
  }
  __syncthreads();
#pragma unroll
  for (int step = 0; step < 32; step += 4) {
    const int y = threadIdx.y + step;
    if (j + x < n && i + y < n) b[j + x + n * (i + y)] = staged[x][y];
  }
}

__global__ void __launch_bounds__(256) matmul(int n, const float* __restrict__ a, const float* __restrict__ b, float* __restrict__ c) {
  __shared__ __align__(16) float rows[16][64], columns[16][68];
  const int i = blockIdx.x * 64, j = blockIdx.y * 64, x = threadIdx.x, y = threadIdx.y;
  float sum[4][4] = {};
  for (int k = 0; k < n; k += 16) {
    for (int p = 0; p < 64; p += 16) {
      rows[y][x + p] = i + x + p < n && k + y < n ? a[i + x + p + n * (k + y)] : 0;
      columns[x][y + p] = j + y + p < n && k + x < n ? b[k + x + n * (j + y + p)] : 0;
    }
    __syncthreads();
#pragma unroll
    for (int m = 0; m < 16; ++m)
      for (int q = 0; q < 4; ++q)
        for (int p = 0; p < 4; ++p) sum[q][p] += rows[m][4 * x + p] * columns[m][4 * y + q];
    __syncthreads();
  }
  for (int q = 0; q < 4; ++q)
    for (int p = 0; p < 4; ++p)
      if (i + 4 * x + p < n && j + 4 * y + q < n) c[i + 4 * x + p + n * (j + 4 * y + q)] = sum[q][p];
}

__global__ void __launch_bounds__(64) contract(int, const float* __restrict__ d, const float* __restrict__ u, float* __restrict__ v) {
  __shared__ __align__(16) float matrix[8][8], cube[8][8][9];
  const int x = threadIdx.x, y = threadIdx.y, at = blockIdx.x * 512 + 8 * y + x;
  float line[8], w[8][8];
  for (int m = 0; m < 8; ++m) line[m] = u[at + 64 * m];
  matrix[y][x] = d[8 * y + x];
  __syncthreads();
  for (int m = 0; m < 8; ++m)
    for (int r = 0; r < 8; ++r) w[m][r] = matrix[m][r];
  const auto product = [&](int r) {
    float sum = 0;
    for (int m = 0; m < 8; ++m) sum += w[m][r] * line[m];
    return sum;
  };
  for (int r = 0; r < 8; ++r) cube[r][y][x] = product(r);
  __syncthreads();
  for (int m = 0; m < 8; ++m) line[m] = cube[y][m][x];
  for (int r = 0; r < 8; ++r) cube[y][r][x] = product(r);
  __syncthreads();
  for (int m = 0; m < 8; ++m) line[m] = cube[y][x][m];
  for (int r = 0; r < 8; ++r) cube[y][x][r] = product(r);
  __syncthreads();
  for (int m = 0; m < 8; ++m) v[at + 64 * m] = cube[m][y][x];
}

__device__ float warp_sum(float value) {
  for (int distance = 16; distance > 0; distance /= 2) value += __shfl_xor_sync(~0u, value, distance);
  return value;
}

__global__ void __launch_bounds__(256) normalise(int n, const float* __restrict__ a, float* __restrict__ b) {
  extern __shared__ float column[];
  __shared__ float of_warp[8];
  float squares = 0;
  for (int i = threadIdx.x; i < n; i += 256) {
    column[i] = a[i + n * blockIdx.x];
    squares += column[i] * column[i];
  }
  squares = warp_sum(squares);
  if (threadIdx.x % 32 == 0) of_warp[threadIdx.x / 32] = squares;
  __syncthreads();
  squares = 0;
  for (const float part : of_warp) squares += part;
  const float scale = 1 / sqrtf(squares);
  for (int i = threadIdx.x; i < n; i += 256) b[i + n * blockIdx.x] = scale * column[i];
}

__global__ void __launch_bounds__(128) column_sums(int n, const float* __restrict__ a, float* __restrict__ sums) {
  const int j = blockIdx.x * 4 + threadIdx.x / 32;
  if (j >= n) return;
  float sum = 0;
  for (int i = threadIdx.x % 32; i < n; i += 32) sum += a[i + n * j];
  sum = warp_sum(sum);
  if (threadIdx.x % 32 == 0) sums[j] = sum;
}

int over(int n, int size) { return (n + size - 1) / size; }

dim3 resident_grid(int n) {
  static const int blocks = [] {
    int units, each;
    cudaDeviceGetAttribute(&units, cudaDevAttrMultiProcessorCount, 0);
    cudaOccupancyMaxActiveBlocksPerMultiprocessor(&each, grid_stride, 256, 0);
    return units * each;
  }();
  const int across = std::min(over(n, 256), blocks);
  return dim3(across, std::min(n, blocks / across));
}

}  // namespace

#define PEER(name, T, kernel, grid, block, shared, ...)                          \
  extern "C" int by_hand_##name(int n, const dim3&, cudaStream_t queue, T** array) { \
    kernel<<<grid, block, shared, queue>>>(n, __VA_ARGS__);                      \
    return cudaGetLastError();                                                   \
  }
#define POLICY(name, kernel, grid, block) PEER(name, double, kernel, grid, block, 0, array[0], array[1])

POLICY(direct, direct, dim3(over(n, 128), over(n, 2)), dim3(128, 2))
POLICY(unchecked, unchecked, dim3(n / 32, n / 4), dim3(32, 4))
POLICY(grid_stride, grid_stride, resident_grid(n), 256)
POLICY(rows, rows, n, 256)
POLICY(tiles, tiles, dim3(over(n, 64), over(n, 16)), dim3(64, 4))
POLICY(run_time_tiles, one_row, dim3(over(n, 128), n), 128)
POLICY(flattened, flattened, n, dim3(32, 8))
POLICY(warps, warps, over(n, 4), 128)
POLICY(masked, masked, over(n, 4), 256)
POLICY(sequential, sequential, dim3(over(n, 256), over(n, 8)), 256)
POLICY(occupancy, one_row, dim3(over(n, 256), n), 256)

PEER(transpose, float, transpose, dim3(over(n, 32), over(n, 32)), dim3(32, 4), 0, array[0], array[1])
PEER(matmul, float, matmul, dim3(over(n, 64), over(n, 64)), dim3(16, 16), 0, array[0], array[1], array[2])
PEER(contract, float, contract, n, dim3(8, 8), 0, array[0], array[1], array[2])
PEER(normalise, float, normalise, n, 256, n * sizeof(float), array[0], array[1])
PEER(column_sums, float, column_sums, over(n, 4), 128, 0, array[0], array[1])
