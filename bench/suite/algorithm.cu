#include <cub/device/device_histogram.cuh>
#include <cub/device/device_reduce.cuh>
#include <cub/device/device_scan.cuh>

#include "peer.h"

PEER(cub_scan) { CUB(DeviceScan::ExclusiveSum, run.at(0), run.at(1), n); }

PEER(cub_reduce_sum) { CUB(DeviceReduce::Sum, run.at(0), run.at(1), n); }

PEER(runtime_memset) { run.check(cudaMemsetAsync(run.at(0), 0, n * sizeof(double), run.queue)); }
KERNEL(memset, (n), Out x) {
  EACH(i);
  x[i] = 0;
}

PEER(runtime_memcpy) { run.check(cudaMemcpyAsync(run.at(1), run.at(0), n * sizeof(double), cudaMemcpyDeviceToDevice, run.queue)); }
KERNEL(memcpy, (n), In x, Out y) {
  EACH(i);
  y[i] = x[i];
}

KERNEL(atomic, (n), Out counters) {
  EACH(i);
  atomicAdd(counters + i % 4096, 1.0);
}

PEER(cub_histogram) {
  CUB(DeviceHistogram::HistogramEven, run.at<int64_t>(0), run.at<unsigned long long>(1), bins + 1, int64_t{0}, int64_t{bins}, n);
}
