"""The simulator, and the training of the weights that ship. None of it is installed."""
