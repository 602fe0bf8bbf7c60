"""The monitor of formats 2 and 3, which learned from every row and had no incidents."""
