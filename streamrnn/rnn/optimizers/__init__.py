"""Ways to move the weights, one to a file."""
