"""Checks the solver's schedule for each shop, and prints the mean makespan. Do not modify this file."""

import copy
import json
import time
from itertools import pairwise
from pathlib import Path

from solver import solve

# The solver gets this many seconds of CPU time for a shop, by `time.process_time`, and a third more as grace.
SECONDS = 0.3


def makespan(jobs, starts):
    """Return when the last job ends, or raise a ValueError if the schedule cannot be kept."""
    busy = {}
    for job, times in zip(jobs, starts, strict=True):
        ready = 0
        for (machine, length), start in zip(job, times, strict=True):
            if type(start) is not int or start < ready:
                raise ValueError(f"A step starts at {start}, and its job is ready at {ready}.")
            ready = start + length
            busy.setdefault(machine, []).append((start, ready))
    for machine, spans in busy.items():
        if any(second[0] < first[1] for first, second in pairwise(sorted(spans))):
            raise ValueError(f"Machine {machine} does two things at once.")
    return max(end for spans in busy.values() for _, end in spans)


def main():
    results = []
    for name, jobs in json.loads(Path("shops.json").read_text()).items():
        started = time.process_time()
        starts = solve(copy.deepcopy(jobs), SECONDS)
        seconds = time.process_time() - started
        if seconds > SECONDS * 4 / 3:
            raise TimeoutError(f"{name} took {seconds:.2f} s, and may take {SECONDS} s.")
        results.append(makespan(jobs, starts))
        print(f"CASE {name}={results[-1]} in {seconds:.2f} s")
    print(f"METRIC makespan={sum(results) / len(results):.2f}")


if __name__ == "__main__":
    main()
