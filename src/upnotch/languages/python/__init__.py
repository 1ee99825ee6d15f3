"""Python: pytest-benchmark, pytest-codspeed and asv, the pytest gate, compiled modules, and recorded calls."""
