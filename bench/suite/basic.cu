#include <thrust/iterator/counting_iterator.h>

#include <algorithm>
#include <cub/device/device_reduce.cuh>
#include <cub/device/device_scan.cuh>
#include <cub/device/device_select.cuh>

#include "peer.h"

using Indices = thrust::counting_iterator<int>;

struct Sources {
  const double* x[26];
};
static __global__ void add_arrays(int n, Out y, Sources sources, int count) {
  EACH(i);
  double sum = 0;
  for (int m = 0; m < count; ++m) sum += sources.x[m][i];
  y[i] = sum;
}
PEER(plain_array_of_ptrs) {
  Sources sources;
  for (int m = 0; m < 26; ++m) sources.x[m] = run[1 + m];
  run(add_arrays, n, run[0], sources, 26);
}

KERNEL(copy8, (n), In x0, In x1, In x2, In x3, In x4, In x5, In x6, In x7, Out y0, Out y1, Out y2, Out y3, Out y4, Out y5, Out y6, Out y7) {
  EACH(i);
  y0[i] = x0[i], y1[i] = x1[i], y2[i] = x2[i], y3[i] = x3[i];
  y4[i] = x4[i], y5[i] = x5[i], y6[i] = x6[i], y7[i] = x7[i];
}

KERNEL(daxpy, (n), In x, Out y) {
  EACH(i);
  y[i] += alpha * x[i];
}

KERNEL(daxpy_atomic, (n), In x, Out y) {
  EACH(i);
  atomicAdd(y + i, alpha * x[i]);
}

KERNEL(if_quad, (n), In a, In b, In c, Out lower, Out upper) {
  EACH(i);
  const double discriminant = b[i] * b[i] - 4 * a[i] * c[i];
  double low = 0, high = 0;
  if (discriminant >= 0) {
    const double root = sqrt(discriminant);
    low = -(b[i] + root) / (2 * a[i]), high = (root - b[i]) / (2 * a[i]);
  }
  lower[i] = low, upper[i] = high;
}

struct Negative {
  const double* x;
  __host__ __device__ bool operator()(int i) const { return x[i] < 0; }
};
PEER(cub_indexlist) { CUB(DeviceSelect::If, Indices(0), run.at<int>(1), run.at<int64_t>(2), n, Negative{run[0]}); }

static __global__ void flag(int n, In x, OutOf<int64_t> places) {
  EACH(i);
  places[i] = x[i] < 0;
}
static __global__ void list_flagged(int n, InOf<int64_t> places, OutOf<int> list) {
  EACH(i);
  if (places[i + 1] > places[i]) list[places[i]] = i;
}
PEER(plain_indexlist_3loop) {
  run(flag, n);
  CUB(DeviceScan::ExclusiveSum, run.at<int64_t>(1), run.at<int64_t>(1), n + 1);
  run(list_flagged, n, run[1], run[2]);
}

KERNEL(init3, (n), In a, In b, Out x, Out y, Out z) {
  EACH(i);
  x[i] = y[i] = z[i] = -(a[i] + b[i]);
}

KERNEL(init_view1d, (n), Out a) {
  EACH(i);
  a[i] = alpha * (i + 1);
}

KERNEL(init_view1d_offset, (n), Out a) {
  INDEX(i, x, 1, n + 1);
  a[i - 1] = alpha * i;
}

constexpr int side = 16;
static __global__ void tiled_product(int n, In a, In b, Out c) {
  __shared__ double left[side][side], right[side][side];
  const int x = threadIdx.x, y = threadIdx.y, i = blockIdx.y * side + y, j = blockIdx.x * side + x;
  double sum = 0;
  for (int k = 0; k < n; k += side) {
    left[y][x] = i < n && k + x < n ? a[i * n + k + x] : 0;
    right[y][x] = j < n && k + y < n ? b[(k + y) * n + j] : 0;
    __syncthreads();
    for (int m = 0; m < side; ++m) sum += left[y][m] * right[m][x];
    __syncthreads();
  }
  if (i < n && j < n) c[i * n + j] = sum;
}
PEER(plain_mat_mat_shared) {
  run.block = dim3(side, side);
  run(tiled_product, dim3(n, n));
}

KERNEL(muladdsub, (n), In a, In b, Out x, Out y, Out z) {
  EACH(i);
  x[i] = a[i] * b[i], y[i] = a[i] + b[i], z[i] = a[i] - b[i];
}

KERNEL(nested_init, (n, n, n), Out a) {
  EACH(i);
  INDEX(j, y, 0, n);
  INDEX(k, z, 0, n);
  a[i + n * (j + n * k)] = 1e-8 * i * j * k;
}

struct Slice {
  double h;
  __host__ __device__ double operator()(int i) const {
    const double x = h * (i + 0.5);
    return 4 * h / (1 + x * x);
  }
};
static __global__ void add_slices(int n, Out pi, Slice slice) {
  EACH(i);
  atomicAdd(pi, slice(i));
}
PEER(plain_pi_atomic) { run(add_slices, n, run[0], Slice{1.0 / n}); }
PEER(cub_pi_reduce) { CUB(DeviceReduce::TransformReduce, Indices(0), run.at(0), n, cuda::std::plus<>{}, Slice{1.0 / n}, 0.0); }

template <class T>
struct Summary {
  T total, least, most;
};
struct Bounds {
  Summary<double> x, y;
};
struct Summarise {
  const double *x, *y;
  __host__ __device__ Bounds operator()(int i) const { return {{x[i], x[i], x[i]}, {y[i], y[i], y[i]}}; }
};
struct SummariseOne {
  __host__ __device__ Summary<int> operator()(int x) const { return {x, x, x}; }
};
struct Merge {
  template <class T>
  __host__ __device__ Summary<T> operator()(const Summary<T>& a, const Summary<T>& b) const {
    return {a.total + b.total, b.least < a.least ? b.least : a.least, b.most > a.most ? b.most : a.most};
  }
  __host__ __device__ Bounds operator()(const Bounds& a, const Bounds& b) const { return {(*this)(a.x, b.x), (*this)(a.y, b.y)}; }
};
PEER(cub_reduce3_int) {
  const Summary<int> none{0, INT32_MAX, INT32_MIN};
  CUB(DeviceReduce::TransformReduce, run.at<int>(0), run.at<Summary<int>>(1), n, Merge{}, SummariseOne{}, none);
}
PEER(cub_reduce_struct) {
  const Summary<double> none{0, INFINITY, -INFINITY};
  CUB(DeviceReduce::TransformReduce, Indices(0), run.at<Bounds>(2), n, Merge{}, Summarise{run[0], run[1]}, Bounds{none, none});
}

struct Potential {
  double h;
  __host__ __device__ double operator()(int i) const {
    const double x = gamma_ + h * i - alpha, y = alpha - beta;
    return h * (1 / sqrt(x * x + y * y));
  }
};
PEER(cub_trap_int) { CUB(DeviceReduce::TransformReduce, Indices(0), run.at(0), n, cuda::std::plus<>{}, Potential{1.0 / n}, 0.0); }

// CUB's histograms take no weights. Each lane has its own copy of the bins.
static __global__ void sum_by_bin(int n, InOf<int64_t> bin, In x, Out sums) {
  __shared__ double copies[bins * 32];
  for (int m = threadIdx.x; m < bins * 32; m += blockDim.x) copies[m] = 0;
  __syncthreads();
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) atomicAdd(copies + bin[i] * 32 + threadIdx.x % 32, x[i]);
  __syncthreads();
  if (threadIdx.x >= bins) return;
  double sum = 0;
  for (int lane = 0; lane < 32; ++lane) sum += copies[threadIdx.x * 32 + lane];
  atomicAdd(sums + threadIdx.x, sum);
}
PEER(plain_multi_reduce) {
  run.check(cudaMemsetAsync(run.at(2), 0, bins * sizeof(double), run.queue));
  run(sum_by_bin, std::min(n, 1 << 18));
}
