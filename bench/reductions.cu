// The peers of examples/reductions.toml and scans.toml: CUB, and plain kernels where it has nothing.
#include <cub/cub.cuh>
#include <thrust/iterator/counting_iterator.h>
#include <thrust/iterator/transform_iterator.h>

#include <cstdint>

namespace {

constexpr size_t scratch_bytes = 64 << 20;
__device__ __align__(256) char scratch[scratch_bytes];

// CUB's own way is to ask for the size first. Its scratch memory is ready here, so only the work is timed.
template <class Call>
int with_scratch(const Call& call) {
  static void* memory;
  if (!memory) cudaGetSymbolAddress(&memory, scratch);
  size_t bytes = scratch_bytes;
  return call(memory, bytes);
}

template <class Function>
auto generated(Function function) { return thrust::make_transform_iterator(thrust::counting_iterator<int>(0), function); }

struct Product {
  const double *x, *y;
  __host__ __device__ double operator()(int i) const { return x[i] * y[i]; }
};

struct Stats {
  double total, least, most;
  __host__ __device__ Stats operator+(Stats b) const { return {total + b.total, fmin(least, b.least), fmax(most, b.most)}; }
};

struct Interior {
  const double* u;
  int n;
  __host__ __device__ Stats operator()(int at) const {
    const double x = u[1 + at % n + (n + 2) * (1 + at / n % n + (n + 2) * (1 + at / n / n))];
    return {x, x, x};
  }
};

struct Scaled {
  int by;
  __host__ __device__ int operator()(int i) const { return i * by; }
};

struct Hot {
  const float* heat;
  __host__ __device__ bool operator()(int i) const { return heat[i] > 0.5f; }
};

__global__ void max_across(int n, const float* __restrict__ a, float* __restrict__ tops) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  float top = -INFINITY;
  for (int j = 0; j < n; ++j) top = fmaxf(top, a[i + n * j]);
  tops[i] = top;
}

}  // namespace

#define PEER(name, call)                                                              \
  extern "C" int name(int n, const dim3&, cudaStream_t queue, void** arrays) {        \
    return with_scratch([&](void* memory, size_t& bytes) { return call; });           \
  }
#define AS(T, number) static_cast<T*>(arrays[number])

PEER(cub_dot, cub::DeviceReduce::Sum(memory, bytes, generated(Product{AS(double, 0), AS(double, 1)}), AS(double, 2), n, queue))
PEER(cub_lowest, cub::DeviceReduce::ArgMin(memory, bytes, AS(float, 0), AS(float, 1), AS(int64_t, 1) + 1, n, queue))
PEER(cub_stats, cub::DeviceReduce::Reduce(memory, bytes, generated(Interior{AS(double, 0), n}), AS(Stats, 1), n * n * n, cuda::std::plus<>{},
                                          Stats{0, INFINITY, -INFINITY}, queue))
PEER(cub_cumulate, cub::DeviceScan::InclusiveSum(memory, bytes, AS(int, 0), AS(int, 1), n, queue))
PEER(cub_histogram, cub::DeviceHistogram::HistogramEven(memory, bytes, AS(int, 0), AS(unsigned long long, 1), 257, 0, 256, n, queue))
PEER(cub_sum_along, cub::DeviceSegmentedReduce::Sum(memory, bytes, AS(float, 0), AS(float, 1), n, generated(Scaled{n}), generated(Scaled{n}) + 1, queue))
PEER(cub_find_hot, cub::DeviceSelect::If(memory, bytes, thrust::counting_iterator<int>(0), AS(int, 1), AS(int, 2), n, Hot{AS(float, 0)}, queue))

extern "C" int plain_max_across(int n, const dim3& block, cudaStream_t queue, float** arrays) {
  max_across<<<(n + block.x - 1) / block.x, block.x, 0, queue>>>(n, arrays[0], arrays[1]);
  return cudaGetLastError();
}
