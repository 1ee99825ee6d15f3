"""Finds this machine's GPUs, sees whether a project uses them, and leases them to one verdict at a time."""
