"""What changes a run: its start, its experiments, its lock."""
