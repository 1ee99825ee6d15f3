"""What `baseline` proves before any candidate is judged."""
