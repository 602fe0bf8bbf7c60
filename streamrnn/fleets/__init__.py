"""What Fleet is made of: its keys, the memory of its models, and the threads that run them."""
