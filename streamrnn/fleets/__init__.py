"""What Fleet is made of: the memory of its models, and the threads that run them."""
