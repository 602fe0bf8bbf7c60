"""From a model's kernels to a static library for C and its header, and the way back."""
