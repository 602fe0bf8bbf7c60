"""What AutoLearner is made of: its members, and the kernel that weighs them."""
