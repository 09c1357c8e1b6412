// Lets HIP 5's headers compile under clang 22, which no longer has these names.
#if defined(__GFX9__) || !defined(__HIP_DEVICE_COMPILE__)
#define __AMDGCN_WAVEFRONT_SIZE 64
#else
#define __AMDGCN_WAVEFRONT_SIZE 32
#endif
#define __llvm_amdgcn_rcp_f16(x) (static_cast<_Float16>(1) / (x))
#define __llvm_amdgcn_rcp_2f16(x) (x)

// ROCm 6's device libraries no longer have this function.
#include <hip/hip_runtime.h>
extern "C" __device__ inline void __atomic_work_item_fence(__cl_mem_fence_flags, __memory_order, __memory_scope) {
  __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "workgroup");
}
