"""Words a profile as text that is short enough for an agent's prompt.

A profile says where the time of the measured work goes. Each of its `operations` is one benchmark, or the whole
measured command. The scope is the files that the agent may edit, and a frozen file, such as a test, is never in it.
"""

from upnotch.core.text import clip, count, one_line
from upnotch.report.terminal import quantity, table
from upnotch.runs.profile import Operation, Profile

_MOST_FUNCTIONS = 10
_MOST_LINES = 12
_MOST_BENCHMARKS = 15
_LONGEST_FUNCTION_NAME = 50
_LONGEST_BENCHMARK_NAME = 80
_LONGEST_PATH = 100
# Time outside the project's code is mentioned if it is at least this percentage.
_NOTABLE_PCT = 1


def text(profile: Profile) -> str:
    """Return the hot functions and lines, with the cost of the command or of each benchmark, and any warnings."""
    # Only the profile of a whole command has a peak of memory, and the command is its only operation.
    is_command = profile.operations[0].peak_mem_mb is not None
    paragraphs = _of_command(profile) if is_command else _of_benchmarks(profile)
    return "\n\n".join(paragraphs + [f"warning: {warning}" for warning in profile.warnings])


def _of_command(profile: Profile) -> list[str]:
    command = profile.operations[0]
    time = quantity(command.ns, "ns")
    if profile.lines:
        time += " under the profiler"
    title = f"Profile of the command at {profile.commit}: {time}, {command.peak_mem_mb:.1f} MB of memory at its peak."
    if profile.lines:
        return [title, *_hotspots(profile)]
    return [
        title,
        "That is all, as none of the project's Python was seen to run. For another language, use its own profiler. "
        "Python's -I, -E and -S keep upnotch's out.",
    ]


def _of_benchmarks(profile: Profile) -> list[str]:
    weights = ", each weighing the same" if len(profile.operations) > 1 else ""
    paragraphs = [f"Profile of {count(len(profile.operations), 'benchmark')} at {profile.commit}{weights}."]
    if profile.lines:
        paragraphs += _hotspots(profile)
    else:
        paragraphs.append("All the time is in compiled code or libraries, with no lines to show.")
    return [*paragraphs, _cost_table(profile.operations)]


def _hotspots(profile: Profile) -> list[str]:
    """Return the table of hot functions, the table of hot lines, and the notes on both."""
    functions = [
        (
            f"{function.self_pct:.1f}%",
            f"{function.total_pct:.1f}%",
            clip(function.name, _LONGEST_FUNCTION_NAME),
            _place(function.path, function.line, function.in_scope),
        )
        for function in profile.functions[:_MOST_FUNCTIONS]
    ]
    lines = [
        (f"{line.pct:.1f}%", _place(line.path, line.line, line.in_scope), line.source)
        for line in profile.lines[:_MOST_LINES]
    ]
    notes = ["Time in builtins and libraries is charged to the line that called them."]
    if not all(function.in_scope for function in profile.functions) or not all(line.in_scope for line in profile.lines):
        notes.append(f"* is outside the scope or frozen: {profile.out_of_scope_pct:.0f}% of the time.")
    if profile.elsewhere_pct >= _NOTABLE_PCT:
        notes.append(f"{profile.elsewhere_pct:.0f}% has no line of the project above it: compiled code or a library.")
    return [
        table(("self", "total", "function", ""), functions, right=(0, 1)),
        table(("time", "line", ""), lines, right=(0,)),
        "\n".join(notes),
    ]


def _place(path: str, line: int, in_scope: bool) -> str:
    """Return "path:line", with a star where the agent may not edit the file."""
    return f"{clip(one_line(path), _LONGEST_PATH)}:{line}{'' if in_scope else ' *'}"


def _cost_table(benchmarks: list[Operation]) -> str:
    """Return the rough time and the allocations of one call of each benchmark, sorted by allocations, largest first."""
    ranked = sorted(benchmarks, key=lambda benchmark: -(benchmark.allocated_bytes or 0))
    rows = []
    for benchmark in ranked[:_MOST_BENCHMARKS]:
        rough_ns = float(f"{benchmark.ns:.2g}")
        name = clip(one_line(benchmark.name), _LONGEST_BENCHMARK_NAME)
        rows.append((quantity(rough_ns, "ns"), _size(benchmark.allocated_bytes), name))
    if len(ranked) > _MOST_BENCHMARKS:
        rows.append(("", "", f"and {len(ranked) - _MOST_BENCHMARKS} more"))
    return table(("about", "allocated", "per call"), rows, right=(0, 1))


def _size(size_bytes: int | None) -> str:
    """Write a size in the largest unit that leaves it two digits or more."""
    if size_bytes is None:
        return "-"
    if size_bytes < 10e3:
        return f"{size_bytes} B"
    if size_bytes < 10e6:
        return f"{size_bytes / 1e3:.0f} kB"
    return f"{size_bytes / 1e6:.0f} MB"
