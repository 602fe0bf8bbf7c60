"""State layout, the contracts between parts, and the tick that joins them."""
