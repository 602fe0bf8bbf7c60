"""From a model's kernels to a static library for C."""
