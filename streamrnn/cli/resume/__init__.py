"""--checkpoint: the model, the flags that it belongs to, and its place in the input and the output."""
