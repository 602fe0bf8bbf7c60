"""The library's tick, written as well as we can without the library. Each starts from `get_weights()`."""
