// Lets HIP 5's headers for NVIDIA compile under CUDA 13, which removed or changed calls that they wrap.
// Generated code makes none of those calls.
#include <cuda.h>
#include <cuda_runtime.h>

template <class T, int Rank, cudaTextureReadMode Mode>
struct texture;
struct textureReference;
struct cudaLaunchParams;

#define cudaDevAttrCooperativeMultiDeviceLaunch cudaDevAttrCooperativeLaunch
#undef cuCtxCreate
#define cuCtxCreate(...) CUDA_ERROR_NOT_SUPPORTED
#define cudaBindTexture(...) cudaErrorNotSupported
#define cudaBindTexture2D(...) cudaErrorNotSupported
#define cudaBindTextureToArray(...) cudaErrorNotSupported
#define cudaGetTextureAlignmentOffset(...) cudaErrorNotSupported
#define cudaGraphAddDependencies(...) cudaErrorNotSupported
#define cudaGraphGetEdges(...) cudaErrorNotSupported
#define cudaGraphNodeGetDependencies(...) cudaErrorNotSupported
#define cudaGraphNodeGetDependentNodes(...) cudaErrorNotSupported
#define cudaGraphRemoveDependencies(...) cudaErrorNotSupported
#define cudaLaunchCooperativeKernelMultiDevice(...) cudaErrorNotSupported
#define cudaMemAdvise(...) cudaErrorNotSupported
#define cudaMemPrefetchAsync(...) cudaErrorNotSupported
#define cudaStreamGetCaptureInfo_v2(...) cudaErrorNotSupported
#define cudaStreamUpdateCaptureDependencies(...) cudaErrorNotSupported
#define cudaUnbindTexture(...) cudaErrorNotSupported

// Later headers have these.
#define hipMemPoolAttrReleaseThreshold cudaMemPoolAttrReleaseThreshold
#define hipThreadExchangeStreamCaptureMode cudaThreadExchangeStreamCaptureMode

struct OldDeviceProp : cudaDeviceProp {
  int clockRate, computeMode, cooperativeMultiDeviceLaunch, kernelExecTimeoutEnabled, memoryClockRate;
};
#define cudaDeviceProp OldDeviceProp
