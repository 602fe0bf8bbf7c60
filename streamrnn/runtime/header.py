"""The words that every model's buffer begins with."""

# One that is not zero while a thread has claimed the buffer, its plan's address, and one with which a fleet
# groups rows.
CLAIM, PLAN, LAST_ROW, HEADER_BYTES = 0, 1, 2, 24
