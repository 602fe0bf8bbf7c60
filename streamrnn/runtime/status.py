"""The flags that a compiled call returns."""

# Refusals, after which nothing has changed.
UNREAD_ARGUMENTS, CLAIMED, HISTORY_FULL, TOO_OLD, IN_THE_FUTURE, GIVEN_TWICE = (1 << bit for bit in range(6))
# Warnings, after which the call has been done. They are all the higher bits, so a block may define its own.
DIVERGING, TARGET_OUT_OF_RANGE, DIVERGED = 1 << 6, 1 << 7, 1 << 8
WARNINGS = -DIVERGING
