"""From the text of a time to one row for each tick, oldest first."""
