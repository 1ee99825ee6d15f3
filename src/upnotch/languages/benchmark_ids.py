"""The parts of a benchmark's id, which reads `file::name`."""


def file_of(benchmark_id: str) -> str:
    return benchmark_id.partition("::")[0]


def name_in_file(benchmark_id: str) -> str:
    """Return the name by which the benchmark's own runner knows it."""
    return benchmark_id.partition("::")[2]
