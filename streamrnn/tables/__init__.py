"""Models over tables: `run_frame`, and what it shares with the command line and stream processors."""
