"""A profile as text, short enough for a prompt."""

from upnotch.core.text import clip, count, one_line
from upnotch.report.terminal import quantity, table
from upnotch.runs.profile import Profile

_FUNCTIONS, _LINES, _OPERATIONS = 10, 12, 15


def _size(size: int | None) -> str:
    if size is None:
        return "-"
    return f"{size} B" if size < 10_000 else f"{size / 1e3:.0f} kB" if size < 1e7 else f"{size / 1e6:.0f} MB"


def _place(path: str, line: int, in_scope: bool) -> str:
    return f"{clip(one_line(path), 100)}:{line}{'' if in_scope else ' *'}"


def _hot(found: Profile) -> list[str]:
    functions = [
        (f"{f.self_pct:.1f}%", f"{f.total_pct:.1f}%", clip(f.name, 50), _place(f.path, f.line, f.in_scope))
        for f in found.functions[:_FUNCTIONS]
    ]
    lines = [(f"{n.pct:.1f}%", _place(n.path, n.line, n.in_scope), n.source) for n in found.lines[:_LINES]]
    notes = ["Time in builtins and libraries is charged to the line that called them."]
    if not all(f.in_scope for f in found.functions) or not all(n.in_scope for n in found.lines):
        notes.append(f"* is outside the scope or frozen: {found.out_of_scope_pct:.0f}% of the time.")
    if found.elsewhere_pct >= 1:
        notes.append(f"{found.elsewhere_pct:.0f}% has no line of the project above it: compiled code or a library.")
    return [
        table(("self", "total", "function", ""), functions, right=(0, 1)),
        table(("time", "line", ""), lines, right=(0,)),
        "\n".join(notes),
    ]


def text(found: Profile) -> str:
    first, shown = found.operations[0], sorted(found.operations, key=lambda one: -(one.allocated_bytes or 0))
    if first.peak_mem_mb is not None:
        cost = f"{quantity(first.ns, 'ns')}{' under the profiler' * bool(found.lines)}, {first.peak_mem_mb:.1f} MB"
        parts = [f"Profile of the command at {found.commit}: {cost} of memory at its peak."]
        nothing = (
            "That is all, as none of the project's Python was seen to run. For another language, use its own profiler. "
            "Python's -I, -E and -S keep upnotch's out."
        )
        parts += _hot(found) if found.lines else [nothing]
    else:
        weights = ", each weighing the same" * (len(shown) > 1)
        parts = [f"Profile of {count(len(shown), 'benchmark')} at {found.commit}{weights}."]
        parts += (
            _hot(found) if found.lines else ["All the time is in compiled code or libraries, with no lines to show."]
        )
        rows = [
            (quantity(float(f"{o.ns:.2g}"), "ns"), _size(o.allocated_bytes), clip(one_line(o.name), 80)) for o in shown
        ]
        more = [("", "", f"and {len(rows) - _OPERATIONS} more")] * (len(rows) > _OPERATIONS)
        parts.append(table(("about", "allocated", "per call"), rows[:_OPERATIONS] + more, right=(0, 1)))
    return "\n\n".join(parts + [f"warning: {warning}" for warning in found.warnings])
