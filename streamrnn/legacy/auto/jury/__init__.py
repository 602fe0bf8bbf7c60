"""How an ensemble weighs its votes, and says how sure it is, at each age of the last target."""
