"""Step 7: time a spec's kernels on a GPU, and search for faster schedules."""
