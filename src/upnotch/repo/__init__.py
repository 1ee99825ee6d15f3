"""Git, checkouts, and what an experiment may touch."""
