"""Go: `go test`, and its benchmarks."""
