"""The contracts between a network's parts, scaling, and the tick that joins them."""
