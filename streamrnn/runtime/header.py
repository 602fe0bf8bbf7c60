"""The words that every model's buffer begins with."""

# One that is not zero while a thread has claimed the buffer, and its plan's address.
CLAIM, PLAN, HEADER_BYTES = 0, 1, 16
