"""What `ablation.py` studies: a module for each model."""
