#include <cuda_runtime.h>

#include <cassert>

// Each warp adds its ranks up by shuffles, and the block reverses them through shared memory.
__global__ void cooperate(int* reversed, int* total, bool miss) {
  __shared__ int ranks[128];
  const int rank = threadIdx.x + blockDim.x * threadIdx.y;
  int sum = ranks[rank] = rank;
  for (int distance = warpSize / 2; distance > 0; distance /= 2) sum += __shfl_down_sync(0xffffffff, sum, distance);
  if (rank % warpSize == 0) atomicAdd(total, sum);
  if (miss && rank == 5) return;
  __syncthreads();
  reversed[blockIdx.x * 128 + rank] = ranks[127 - rank];
}

int main(int argc, char**) {
  int values[3 * 128], count = 0, *reversed = values, *total = &count;
  bool miss = argc > 1;
  void* parameters[] = {&reversed, &total, &miss};
  assert(cudaLaunchKernel(cooperate, 3, dim3(16, 8), parameters, 0, nullptr) == cudaSuccess);
  for (int n = 0; n < 3 * 128; ++n) assert(values[n] == 127 - n % 128);
  assert(count == 3 * 127 * 128 / 2);

  assert(cudaLaunchKernel(cooperate, 1, 1025, parameters, 0, nullptr) == cudaErrorInvalidConfiguration);
  assert(cudaLaunchKernel(cooperate, 1, dim3(1, 1, 65), parameters, 0, nullptr) == cudaErrorInvalidConfiguration);
  assert(cudaLaunchKernel(cooperate, dim3(1, 65536), 1, parameters, 0, nullptr) == cudaErrorInvalidConfiguration);
  puts("ok");
}
