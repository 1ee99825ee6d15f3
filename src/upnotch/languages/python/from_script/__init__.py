"""`init --from-script`, which builds a file of benchmarks from the hot calls of one run of the user's own job.

`drafting` leads the work. `job` runs the job under a probe, `screen` has another probe try the calls to one function,
and `benchmark_file` writes them out. `job_files` finds the untracked files that the job needs.
"""
