"""What users hold. Each model is a recipe over `rnn/` and `stream/`."""
