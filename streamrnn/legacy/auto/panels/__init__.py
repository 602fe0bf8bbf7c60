"""The members of an ensemble, in panels whose rows share their work."""
