"""What a learner minimises, one to a file."""
