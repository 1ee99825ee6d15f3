"""Statistics and rules: samples in, decision out, no I/O."""
