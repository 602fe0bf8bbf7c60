"""What the demos share, so that each script holds only its own experiment."""
