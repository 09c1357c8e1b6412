"""CUDA to HIP, through ROCm's hipify-clang."""
