// Makes seeded random calls, good and bad, through the drop-ins and through the runtime, and compares codes and bytes.
#include <cuda_runtime.h>

#include <cstdio>
#include <cstring>
#include <random>
#include <vector>

#include "spec.h"

constexpr size_t arena = 1 << 17;
std::mt19937 numbers;

size_t below(size_t limit) { return numbers() % limit; }
bool rarely() { return below(40) == 0; }

struct Side {
  int memory;  // which of the arenas
  size_t offset;
  cudaPitchedPtr pitched;
  cudaPos position;
};

enum { device_a, device_b, pageable, pinned, managed, arenas };
char* memory[arenas];

Side draw_side(const cudaExtent& extent, int usual, size_t unit) {
  Side side{usual, 64 + unit * below(9), {}, {unit * below(3), below(3), below(2)}};
  side.pitched.pitch = extent.width + side.position.x + unit * below(4);
  side.pitched.xsize = below(2) ? side.pitched.pitch : below(100);
  side.pitched.ysize = extent.height + side.position.y + below(3);
  if (rarely()) side.pitched.pitch = below(extent.width + side.position.x + 1);
  if (rarely()) side.pitched.ysize = below(extent.height + side.position.y + 1);
#ifndef CODEGEN_HOST_BACKEND  // where all memory is alike, and has no known end
  if (rarely()) side.pitched.pitch = size_t{1} << (20 + below(24));
  if (rarely()) side.offset = arena - below(300) - 1;
  if (usual == device_a && below(8) == 0) side.memory = pageable + below(3);
  if (side.memory != usual) side.offset = 64, side.pitched.pitch %= 1024;
#endif
  side.pitched.ptr = rarely() ? nullptr : memory[side.memory] + side.offset;
  return side;
}

int main() {
  std::vector<char> start(arena), host(arena);
  for (char& byte : start) byte = static_cast<char>(numbers());
  memory[pageable] = host.data();
  cudaMalloc(&memory[device_a], arena);
  cudaMalloc(&memory[device_b], arena);
  cudaMallocManaged(&memory[managed], arena);
#ifdef CODEGEN_HOST_BACKEND
  cudaMalloc(&memory[pinned], arena);
#else
  cudaMallocHost(&memory[pinned], arena);
#endif
  cudaStream_t stream;
  cudaStreamCreate(&stream);

  int by_kernel = 0, refused = 0, differences = 0;
  for (int trial = 0; trial < 3000; ++trial) {
    const size_t unit = size_t{1} << below(5);
    cudaExtent extent{unit * (1 + below(below(2) ? 4 : 500 / unit)), 1 + below(6), 1 + below(5)};
    if (rarely()) (below(3) ? below(2) ? extent.width : extent.height : extent.depth) = 0;
    const bool forth = below(2);
    const Side dst = draw_side(extent, forth ? device_a : device_b, unit), src = draw_side(extent, forth ? device_b : device_a, unit);
    const bool plain = dst.memory <= device_b && src.memory <= device_b;
    const auto kind = plain && rarely() ? static_cast<cudaMemcpyKind>(below(2) ? 7 : 1 + below(2))
                      : plain && below(2) ? cudaMemcpyDeviceToDevice : cudaMemcpyDefault;
    const cudaMemcpy3DParms p{nullptr, src.position, src.pitched, nullptr, dst.position, dst.pitched, extent, kind};
    const int call = trial % 3, value = static_cast<int>(below(1000)) - 100;
    if (kind != cudaMemcpyDefault && kind != cudaMemcpyDeviceToDevice && (!dst.pitched.ptr || !src.pitched.ptr)) continue;
    if (kind == cudaMemcpyDefault && (!dst.pitched.ptr || !src.pitched.ptr) && call != 2) continue;  // the runtime may take null for host memory

    int code[2], pending[2];
    std::vector<char> after[2];
    for (const bool ours : {false, true}) {
      cudaMemset(memory[src.memory], 0, arena);
      cudaMemcpy(memory[src.memory], start.data() + 1, arena - 1, cudaMemcpyDefault);
      cudaMemcpy(memory[dst.memory], start.data(), arena, cudaMemcpyDefault);
      cudaDeviceSynchronize();
      cudaGetLastError();
      code[ours] = call == 0   ? (ours ? spec_cudaMemcpy3DAsync : cudaMemcpy3DAsync)(&p, stream)
                   : call == 1 ? (ours ? spec_cudaMemcpy2DAsync : cudaMemcpy2DAsync)(dst.pitched.ptr, dst.pitched.pitch, src.pitched.ptr,
                                                                                     src.pitched.pitch, extent.width, extent.height, kind, stream)
                               : (ours ? spec_cudaMemset3DAsync : cudaMemset3DAsync)(dst.pitched, value, extent, stream);
      pending[ours] = cudaGetLastError();
      if (const cudaError_t error = cudaStreamSynchronize(stream)) return printf("trial %d, ours %d: %s\n", trial, ours, cudaGetErrorString(error)), 1;
      after[ours].resize(arena);
      cudaMemcpy(after[ours].data(), memory[dst.memory], arena, cudaMemcpyDefault);
    }
    by_kernel += strcmp(spec_last_variant(), "runtime") != 0;
    refused += code[0] != cudaSuccess;
    if (code[0] == code[1] && pending[0] == pending[1] && after[0] == after[1]) continue;
    if (++differences > 20) break;
    printf("trial %d, call %d, %s: codes %d and %d, bytes %s; extent %zu %zu %zu, kind %d", trial, call, spec_last_variant(), code[0], code[1],
           after[0] == after[1] ? "same" : "differ", extent.width, extent.height, extent.depth, kind);
    for (const Side& side : {dst, src}) {
      printf("; at %zu, pitch %zu, sizes %zu %zu, position %zu %zu %zu", side.offset, side.pitched.pitch, side.pitched.xsize, side.pitched.ysize,
             side.position.x, side.position.y, side.position.z);
    }
    puts("");
  }
  printf("%d by kernel, %d refused\n", by_kernel, refused);
  return differences != 0;
}
