#include <thrust/iterator/counting_iterator.h>

#include <cub/device/device_reduce.cuh>

#include "peer.h"

KERNEL(add, (n), In a, In b, Out c) {
  EACH(i);
  c[i] = a[i] + b[i];
}

KERNEL(copy, (n), In a, Out c) {
  EACH(i);
  c[i] = a[i];
}

struct Product {
  const double *a, *b;
  __host__ __device__ double operator()(int i) const { return a[i] * b[i]; }
};
PEER(cub_dot) {
  CUB(DeviceReduce::TransformReduce, thrust::counting_iterator<int>(0), run.at(2), n, cuda::std::plus<>{}, Product{run[0], run[1]}, 0.0);
}

KERNEL(mul, (n), In c, Out b) {
  EACH(i);
  b[i] = alpha * c[i];
}

KERNEL(triad, (n), In b, In c, Out a) {
  EACH(i);
  a[i] = b[i] + alpha * c[i];
}
