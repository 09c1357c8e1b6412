"""Kernels with stages, sweeps or time steps: from what each stage needs to the launches that run them."""
