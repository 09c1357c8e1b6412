// NVIDIA's own calculator, for each line of: architecture, its warps, its KiB for a unit and for a block, its
// reserved bytes; then threads, registers, static and dynamic shared bytes.
#include <cuda_occupancy.h>

#include <cstdio>

int main() {
  int capability, warps, unit_kib, block_kib, reserved, threads, registers, fixed, dynamic;
  while (scanf(" sm_%d %d %d %d %d %d %d %d %d", &capability, &warps, &unit_kib, &block_kib, &reserved, &threads,
               &registers, &fixed, &dynamic) == 9) {
    cudaOccDeviceProp device;
    device.computeMajor = capability / 10;
    device.computeMinor = capability % 10;
    device.warpSize = 32;
    device.numSms = 1;
    device.maxThreadsPerBlock = 1024;
    device.maxThreadsPerMultiprocessor = 32 * warps;
    device.regsPerBlock = device.regsPerMultiprocessor = 65536;
    device.sharedMemPerBlock = 48 << 10;
    device.sharedMemPerBlockOptin = block_kib << 10;
    device.sharedMemPerMultiprocessor = unit_kib << 10;
    device.reservedSharedMemPerBlock = reserved;
    cudaOccFuncAttributes kernel;
    kernel.maxThreadsPerBlock = 1024;
    kernel.numRegs = registers;
    kernel.sharedSizeBytes = fixed;
    kernel.shmemLimitConfig = FUNC_SHMEM_LIMIT_OPTIN;
    kernel.maxDynamicSharedSizeBytes = device.sharedMemPerBlockOptin - fixed;
    kernel.numBlockBarriers = 1;
    const cudaOccDeviceState state;
    cudaOccResult result;
    if (cudaOccMaxActiveBlocksPerMultiprocessor(&result, &device, &kernel, &state, threads, dynamic)) return 1;
    printf("%d\n", result.activeBlocksPerMultiprocessor);
  }
}
