"""What `init` finds out and writes."""
