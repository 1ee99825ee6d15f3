"""C and C++: Google Benchmark, GoogleTest and ctest."""
