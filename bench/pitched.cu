// Times the drop-ins and the runtime's own calls, back to back on one stream.
#include <cuda_runtime.h>

#include <algorithm>

#include "transfers.h"

struct Side {
  void* data;
  size_t pitch, rows;
};
struct Shape {
  cudaExtent extent;
  Side dst, src;

  cudaMemcpy3DParms parameters() const {
    cudaMemcpy3DParms p{};
    p.dstPtr = {dst.data, dst.pitch, extent.width, dst.rows};
    p.srcPtr = {src.data, src.pitch, extent.width, src.rows};
    p.extent = extent;
    p.kind = cudaMemcpyDeviceToDevice;
    return p;
  }
};

template <class Work>
float milliseconds(const Work& work, int calls) {
  static cudaEvent_t start, stop;
  if (!start) cudaEventCreate(&start), cudaEventCreate(&stop);
  if (calls > 1) work();
  cudaEventRecord(start);
  for (int n = 0; n < calls; ++n) work();
  cudaEventRecord(stop);
  cudaEventSynchronize(stop);
  float taken = 0;
  cudaEventElapsedTime(&taken, start, stop);
  return taken / calls;
}

// The medians of samples of about a millisecond, taken in turn. A call that is far slower than that is timed once.
template <class Ours, class Theirs>
void medians(const Ours& ours, const Theirs& theirs, float* result) {
  constexpr int samples = 9, most_calls = 50;
  constexpr float enough = 1, slow = 5;
  const float first[] = {milliseconds(ours, 1), milliseconds(theirs, 1)};
  float times[2][samples];
  for (int n = 0; n < 2 * samples; ++n) {
    const int side = n % 2, calls = first[side] > slow ? 1 : std::clamp(static_cast<int>(enough / first[side]), 2, most_calls);
    times[side][n / 2] = calls == 1 && n >= 2 ? times[side][0] : side ? milliseconds(theirs, calls) : milliseconds(ours, calls);
  }
  for (int side = 0; side < 2; ++side) {
    std::sort(times[side], times[side] + samples);
    result[side] = times[side][samples / 2];
  }
}

extern "C" int runtime_copy(const Shape& shape, cudaStream_t stream) {
  const cudaMemcpy3DParms p = shape.parameters();
  return cudaMemcpy3DAsync(&p, stream);
}

// With no `times`, makes our call once. Otherwise they get ours, then the runtime's.
extern "C" int time_pitched(const Shape& shape, bool fill, float* times) {
  constexpr int byte = 7;
  const cudaMemcpy3DParms p = shape.parameters();
  const auto ours = [&] { return fill ? transfers_cudaMemset3DAsync(p.dstPtr, byte, p.extent) : transfers_cudaMemcpy3DAsync(&p); };
  const auto theirs = [&] { return fill ? cudaMemset3DAsync(p.dstPtr, byte, p.extent) : cudaMemcpy3DAsync(&p); };
  if (!times) return ours();
  medians(ours, theirs, times);
  return cudaGetLastError();
}
