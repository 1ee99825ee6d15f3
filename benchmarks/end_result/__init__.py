"""The end-result benchmark. `__main__` has its usage."""
