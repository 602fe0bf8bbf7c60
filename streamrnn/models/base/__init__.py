"""What the models that users hold have in common."""
