"""Times the examples beside their peers. `make bench` runs it; it needs an NVIDIA GPU and PyTorch."""
